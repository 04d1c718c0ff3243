package audit

import (
	"strings"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/fault"
)

// Search returns the entries that hold every word of the query, newest first. Don't change them.
func (l *Log) Search(caller access.Caller, query string) ([]*Entry, error) {
	if err := l.policy.Check(caller, access.ReadAudit); err != nil {
		return nil, err
	}
	if err := fault.CheckLength("search", query, cluster.MaxSelectorLength); err != nil {
		return nil, err
	}
	words := strings.Fields(strings.ToLower(query))
	return l.mirror.Select(func(e *Entry) bool { return len(words) == 0 || e.holds(words) }), nil
}

func (e *Entry) holds(words []string) bool {
	text := strings.ToLower(strings.Join([]string{e.Actor, e.Action, e.Target, e.Reason, string(e.Outcome), e.Detail}, " "))
	for _, word := range words {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}
