package harness

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

func (s *Server) Embed(spec string) (link api.Embed, path string) {
	s.T.Helper()
	link = Decoded[api.Embed](s.As(Admin).Post("/api/v1/embeds", "{"+spec+"}").Is(http.StatusCreated))
	_, token, _ := strings.Cut(link.URL, "/embed/")
	return link, "/embed/" + token
}

// causes has a namespace's rows by workload and code. It is nil until the first check has ended.
func (c Client) causes(namespace string) map[string]api.ReadinessRow {
	answer := c.Get("/api/v1/readiness?namespace=" + namespace)
	if answer.Status != http.StatusOK {
		return nil
	}
	rows := map[string]api.ReadinessRow{}
	for _, row := range Decoded[api.Readiness](answer).Items {
		rows[*row.Workload+" "+row.Code] = row
	}
	return rows
}

func (c Client) AwaitCauses(namespace string, present bool, causes ...string) (rows map[string]api.ReadinessRow) {
	c.T.Helper()
	settled := labtest.Soon(func() bool {
		rows = c.causes(namespace)
		return rows != nil && !slices.ContainsFunc(causes, func(cause string) bool { return (rows[cause].Code != "") != present })
	})
	if !settled {
		c.T.Fatalf("want %q to be listed: %t, but the rows are %q", causes, present, slices.Sorted(maps.Keys(rows)))
	}
	return rows
}

func DescribeEntries(entries []api.TimelineEntry) string {
	var parts []string
	for _, e := range entries {
		part := string(e.Kind)
		if e.Cause != nil {
			part += " by " + e.Cause.By
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

// Timeline returns the matching entries, oldest first.
func (c Client) Timeline(query string) []api.TimelineEntry {
	c.T.Helper()
	entries := Decoded[api.List[api.TimelineEntry]](c.Get("/api/v1/timeline?limit=1000&" + query).Is(http.StatusOK)).Items
	slices.Reverse(entries)
	return entries
}

// AwaitTimeline waits until the matching entries have just these kinds and causes.
func (c Client) AwaitTimeline(query, want string) (entries []api.TimelineEntry) {
	c.T.Helper()
	if !labtest.Soon(func() bool {
		entries = c.Timeline(query)
		return DescribeEntries(entries) == want
	}) {
		c.T.Fatalf("the timeline of %s has %q, want %q", query, DescribeEntries(entries), want)
	}
	return entries
}
