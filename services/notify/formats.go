package notify

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// Format is the kind of body that the webhook takes.
type Format string

// The formats.
const (
	Slack Format = "slack"
	Teams Format = "teams"
	JSON  Format = "json"
)

// A message that is delivered later than this says when it was written.
const lateAfter = time.Minute

func (c Config) bodyOf(m message, now time.Time) []byte {
	link, text := c.Site+m.Path, m.Text
	if now.Sub(m.Written) > lateAfter {
		text = "Delayed since " + phrase.FormatTime(m.Written) + ": " + text
	}
	text = "[" + c.Cluster + "] " + text
	switch c.Format {
	case JSON:
		return encode(jsonMessage{Key: m.Key, Time: m.Written, Cluster: c.Cluster, Subject: m.Subject, Text: m.Text, URL: link})
	case Teams:
		return encode(teamsMessageOf(text, link))
	default:
		return encode(slackMessage{escapeForSlack.Replace(text) + "\n" + link})
	}
}

func encode[T slackMessage | teamsMessage | jsonMessage](message T) []byte {
	body, _ := json.Marshal(message) // Texts and times always encode.
	return body
}

// jsonMessage has a key that is the same if it is sent again.
type jsonMessage struct {
	Key     string    `json:"key"`
	Time    time.Time `json:"time"`
	Cluster string    `json:"cluster"`
	Subject
	Text string `json:"text"`
	URL  string `json:"url"`
}

type slackMessage struct {
	Text string `json:"text"`
}

// Slack takes <…> for a link or a mention.
var escapeForSlack = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// teamsMessage is an Adaptive Card, since a workflow's webhook refuses plain text.
type teamsMessage struct {
	Type        string            `json:"type"`
	Attachments []teamsAttachment `json:"attachments"`
}

type teamsAttachment struct {
	ContentType string      `json:"contentType"`
	Content     cardElement `json:"content"`
}

// cardElement is a card, or any part of one.
type cardElement struct {
	Type    string        `json:"type"`
	Version string        `json:"version,omitempty"`
	Body    []cardElement `json:"body,omitempty"`
	Actions []cardElement `json:"actions,omitempty"`
	Inlines []cardElement `json:"inlines,omitempty"`
	Text    string        `json:"text,omitempty"`
	Title   string        `json:"title,omitempty"`
	URL     string        `json:"url,omitempty"`
}

// teamsMessageOf uses a TextRun, which unlike a TextBlock is not read as Markdown.
func teamsMessageOf(text, link string) teamsMessage {
	card := cardElement{
		Type: "AdaptiveCard", Version: "1.2",
		Body:    []cardElement{{Type: "RichTextBlock", Inlines: []cardElement{{Type: "TextRun", Text: text}}}},
		Actions: []cardElement{{Type: "Action.OpenUrl", Title: "Open in Nodeyard", URL: link}},
	}
	return teamsMessage{Type: "message", Attachments: []teamsAttachment{{ContentType: "application/vnd.microsoft.card.adaptive", Content: card}}}
}
