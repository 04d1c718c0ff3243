package notify

import (
	"testing"
	"time"
)

func TestEachFormatKeepsAPersonsTextAsText(t *testing.T) {
	written, subject := time.Date(2027, 1, 4, 22, 0, 0, 0, time.UTC), Subject{Maintenance, "m1", "paused"}
	m := message{Key: "k", Written: written, Text: "<!here> [a](b)", Path: subject.path(), Subject: subject}
	const link = "https://example.com/maintenances/m1"
	for format, want := range map[Format]string{
		Slack: `{"text":"[prod] \u0026lt;!here\u0026gt; [a](b)\n` + link + `"}`,
		JSON:  `{"key":"k","time":"2027-01-04T22:00:00Z","cluster":"prod","kind":"maintenance","id":"m1","state":"paused","text":"\u003c!here\u003e [a](b)","url":"` + link + `"}`,
		Teams: `{"type":"message","attachments":[{"contentType":"application/vnd.microsoft.card.adaptive","content":{"type":"AdaptiveCard","version":"1.2",` +
			`"body":[{"type":"RichTextBlock","inlines":[{"type":"TextRun","text":"[prod] \u003c!here\u003e [a](b)"}]}],` +
			`"actions":[{"type":"Action.OpenUrl","title":"Open in Nodeyard","url":"` + link + `"}]}}]}`,
	} {
		if got := string(Config{Format: format, Cluster: "prod", Site: "https://example.com"}.bodyOf(m, written)); got != want {
			t.Errorf("%s is\n%s, want\n%s", format, got, want)
		}
	}
}

func TestAllClustersTogetherSendOneMessageASecond(t *testing.T) {
	var config Config
	if err := config.Load(); err != nil {
		t.Fatal(err)
	}
	first, second, now := config, config, time.Now()
	if !first.pace.AllowN(now, 1) || second.pace.AllowN(now.Add(900*time.Millisecond), 1) || !second.pace.AllowN(now.Add(time.Second), 1) {
		t.Error("two messages go within a second, or none after it")
	}
}
