package readiness

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/textfile"
)

// nodesInACell keeps a cell within the 32,767 characters that Excel takes.
const nodesInACell = 100

// Sheet is the rows as CSV. Each warning comes first, as a row of the severity "warning".
func (r *Report) Sheet() []byte {
	lines := [][]string{{"Owner", "Namespace", "Workload", "Severity", "Code", "Cause", "Node count", "Nodes", "Since (UTC)", "Message", "Fix", "Accepted"}}
	for _, warning := range r.Warnings {
		lines = append(lines, []string{"", "", "", "warning", "", "Not everything was checked", "", "", "", warning, "", ""})
	}
	for _, group := range ByOwner(r.Rows) {
		for _, row := range group.Rows {
			nodes := strings.Join(row.Nodes[:min(len(row.Nodes), nodesInACell)], " ")
			if len(row.Nodes) > nodesInACell {
				nodes += " …"
			}
			lines = append(lines, []string{
				row.Owner, row.Namespace, row.Workload, string(row.Severity), string(row.Code), row.Title, strconv.Itoa(len(row.Nodes)), nodes,
				row.Since.UTC().Format(time.DateTime), row.Message, row.Fix.Advice, row.Acceptance(),
			})
		}
	}
	return textfile.Sheet(lines)
}

const minute = "2006-01-02 15:04 UTC"

// Markdown is the report as a document to hand to the owners.
func (r *Report) Markdown(clusterName string) []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, "# Readiness of %s\n\nChecked at %s.\n", escape(clusterName), r.Checked.Format(minute))
	for _, warning := range r.Warnings {
		fmt.Fprintf(&out, "\n> %s\n", escape(warning))
	}
	if len(r.Rows) == 0 {
		out.WriteString("\nNothing was found.\n")
	}
	for _, group := range ByOwner(r.Rows) {
		fmt.Fprintf(&out, "\n## %s\n", escape(group.Name()))
		for _, row := range group.Rows {
			fmt.Fprintf(&out, "\n### %s: %s\n\n", escape(row.Subject()), row.Title)
			fmt.Fprintf(&out, "**%s.** %s\n\n", row.Severity.Title(), escape(row.Message))
			fmt.Fprintf(&out, "- Nodes: %s\n- Known since: %s\n- Fix: %s\n", escape(phrase.List(row.Nodes, ", ")), row.Since.Format(minute), escape(row.Fix.Advice))
			if reason := row.Acceptance(); reason != "" {
				fmt.Fprintf(&out, "- Accepted: %s\n", escape(reason))
			}
			if row.Fix.Snippet != "" {
				fmt.Fprintf(&out, "\nMake this change in your manifests, or save it as `fix.yaml` and run `%s`.\n\n```yaml\n%s```\n", PatchCommand, row.Fix.Snippet)
			}
		}
	}
	return out.Bytes()
}

// Subject names the workload with its namespace, or counts the nodes of a row that has none.
func (r Row) Subject() string {
	if r.Workload == "" {
		return phrase.Count(len(r.Nodes), "node")
	}
	return r.Namespace + "/" + r.Workload
}

var markup = regexp.MustCompile("[\\\\`*_\\[\\]<>#|~&!@]|://")

// escape keeps a controller's message or a name from being read as Markdown, HTML, a link or a mention.
func escape(text string) string {
	return markup.ReplaceAllString(strings.Join(strings.Fields(text), " "), `\$0`)
}
