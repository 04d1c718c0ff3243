// Package viewtest renders a component in a test.
package viewtest

import (
	"strings"
	"testing"

	"github.com/PuerkitoBio/goquery"
	"github.com/a-h/templ"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/views/ui"
)

// ExpectText renders a component, and checks that what the selector matches has all the words.
func ExpectText(t *testing.T, component templ.Component, selector string, words ...string) {
	t.Helper()
	var html strings.Builder
	if err := component.Render(ui.WithFrame(t.Context(), ui.Frame{}), &html); err != nil {
		t.Fatal(err)
	}
	document, err := goquery.NewDocumentFromReader(strings.NewReader(html.String()))
	if err != nil {
		t.Fatal(err)
	}
	text := strings.Join(strings.Fields(document.Find(selector).Text()), " ")
	for _, want := range words {
		if !strings.Contains(text, want) {
			t.Errorf("%s says %q, not %q, in %s", selector, text, want, html.String())
		}
	}
}

// FailedAJob is a drain that has succeeded, and done harm.
var FailedAJob = &drain.Summary{State: drain.Succeeded, Harmed: true, Headline: phrase.StoredText("Drained. 1 Job failed.")}
