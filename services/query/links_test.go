package query

import (
	"strings"
	"testing"
)

func TestALinkIsCheckedAtTheStart(t *testing.T) {
	for link, problem := range map[string]string{
		"Grafana=https://grafana.example.com/d/n?var-node={node}&c={cluster}": "",
		`Logs=https://{cluster}.example.com/explore?q={"node":"{node}"}`:      "",
		"https://grafana.example.com/d/n?var-node={node}":                     "must be a title",
		"Grafana=javascript:alert(1)":                                         "must be a title",
		"Grafana=https://grafana.example.com/{name}":                          "{name}, which is not one of {cluster}, {node}",
	} {
		err := LinkConfig{NodeLink: []string{link}}.Check()
		if (err == nil) != (problem == "") || err != nil && !strings.Contains(err.Error(), problem) {
			t.Errorf("%s gives %v, want %q", link, err, problem)
		}
	}
}

func TestANameStaysOneValueInALink(t *testing.T) {
	links := fillLinks([]string{"Logs=https://example.com/{cluster}?n={node}"}, nodePlaceholders, "eu west/1&x", "{cluster}")
	if want := (Link{"Logs", "https://example.com/eu%20west%2F1%26x?n=%7Bcluster%7D"}); links[0] != want {
		t.Errorf("the link is %v", links[0])
	}
}
