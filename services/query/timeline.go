package query

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/textfile"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
	"github.com/nodeyard/nodeyard/services/timeline"
)

const (
	timelineRows = 50
	// excerptRows is how many a node's or a workload's page shows, and excerptWait bounds how long a slow store holds that up.
	excerptRows = 8
	excerptWait = time.Second
	maxMarks    = 200
)

// TimelineQuery selects entries, as a user has typed it. An empty field matches all.
type TimelineQuery struct {
	Node string `schema:"node"`
	// Pool stands for the nodes that were in it at the time.
	Pool      string `schema:"pool"`
	Namespace string `schema:"namespace"`
	Workload  string `schema:"workload"`
	// Pod is a name, or namespace/name.
	Pod string `schema:"pod"`
	// Kind has one or more, separated by commas.
	Kind string `schema:"kind"`
	// Since and Until are times, or how long ago.
	Since string `schema:"since"`
	Until string `schema:"until"`
	// Before is the Older of the previous page.
	Before string `schema:"before"`
}

func (s *Service) parseTimelineQuery(caller access.Caller, q TimelineQuery, now time.Time) (parsed timeline.Query, err error) {
	parsed = timeline.Query{Node: q.Node, Namespace: q.Namespace, Workload: q.Workload, Namespaces: caller.Scope.Namespaces.List()}
	if parsed.Pod = q.Pod; strings.Contains(q.Pod, "/") {
		parsed.Namespace, parsed.Pod, _ = strings.Cut(q.Pod, "/")
	}
	if q.Pool != "" {
		parsed.Pool, parsed.NodesInPool = q.Pool, s.nodeNamesIn(q.Pool)
	}
	if q.Workload != "" && !strings.Contains(q.Workload, "/") {
		return parsed, badParameter("workload must have its kind, as in Deployment/web, not %q.", q.Workload)
	}
	for name := range strings.FieldsFuncSeq(q.Kind, func(r rune) bool { return r == ',' || r == ' ' }) {
		if !slices.Contains(timeline.Kinds, timeline.Kind(name)) {
			return parsed, badParameter("There is no kind %q. The kinds are "+timeline.JoinKinds(timeline.Kinds, ", ")+".", name)
		}
		parsed.Kinds = append(parsed.Kinds, timeline.Kind(name))
	}
	if parsed.Before, err = strconv.ParseInt(cmp.Or(q.Before, "0"), 10, 64); err != nil || parsed.Before < 0 {
		return parsed, badParameter("before must be the number of an entry, not %q.", q.Before)
	}
	parsed.Since, parsed.Until, err = parsePeriod(q.Since, q.Until, now)
	return parsed, err
}

func badParameter(format, value string) error {
	return fault.New(fault.Invalid, "bad-parameter", format, phrase.Clip(value, 64))
}

func (s *Service) narrowEntries(caller access.Caller, entries []timeline.Entry) []timeline.Entry {
	entries = narrowEach(caller, entries)
	readsAudit := s.policy.Allows(caller, access.ReadAudit)
	for i := range entries {
		if caller.Scope.HidesPeople {
			entries[i] = entries[i].WithoutPeople()
		} else if !readsAudit {
			entries[i] = entries[i].WithoutActor()
		}
	}
	return entries
}

// TimelineEntries returns a page of the matching entries, newest first, and how many there are in all.
func (s *Service) TimelineEntries(ctx context.Context, caller access.Caller, q TimelineQuery, page Page) ([]timeline.Entry, int, error) {
	parsed, err := s.parseTimelineQuery(caller, q, time.Now())
	if err != nil {
		return nil, 0, err
	}
	entries, total, err := s.from.Timeline.Search(ctx, parsed, page)
	return s.narrowEntries(caller, entries), total, err
}

// maxExportedEntries bounds the memory of an export.
const maxExportedEntries = 20_000

// TimelineSheet is all matching entries as CSV, newest first. It refuses more than it can hold, since a part would pass for all.
func (s *Service) TimelineSheet(ctx context.Context, caller access.Caller, q TimelineQuery) ([]byte, error) {
	_, total, err := s.TimelineEntries(ctx, caller, q, Page{})
	if err != nil {
		return nil, err
	}
	if total > maxExportedEntries {
		return nil, fault.New(fault.Invalid, "bad-parameter", "%d entries match, and an export holds %d. Give a shorter time, or another filter.", total, maxExportedEntries)
	}
	entries, _, err := s.TimelineEntries(ctx, caller, q, Page{Limit: 2 * maxExportedEntries})
	rows := [][]string{{"time", "kind", "node", "pool", "namespace", "workload", "pod", "message", "cause", "evidence", "drain", "maintenance"}}
	for _, e := range entries {
		cause := lo.FromPtr(e.Cause)
		rows = append(rows, []string{
			textfile.TimeCell(e.Time), string(e.Kind), e.Node, e.Pool, e.Namespace, e.Workload, e.Pod, e.Message(), cause.By, cause.Explanation(), e.Drain, e.Maintenance,
		})
	}
	return textfile.Sheet(rows), err
}

// TimelineRows are entries for a page.
type TimelineRows struct {
	timeline.Rows
	// OfFormerNodes has the numbers of the rows' newest entries whose node is not the one that has its name now.
	OfFormerNodes sets.Set[int64]
}

func (s *Service) timelineRows(ctx context.Context, caller access.Caller, q timeline.Query, limit int) (TimelineRows, error) {
	found, err := s.from.Timeline.Rows(ctx, q, limit)
	rows := TimelineRows{Rows: found, OfFormerNodes: sets.New[int64]()}
	for i, row := range found.Rows {
		found.Rows[i] = s.narrowEntries(caller, row)
		if node := s.from.Model.Node(row[0].Node); node == nil || node.CreationTimestamp.After(row[0].Time) {
			rows.OfFormerNodes.Insert(row[0].Number)
		}
	}
	return rows, err
}

// Timeline is the page of the whole timeline.
type Timeline struct {
	TimelineRows
	Strip timeline.Strip
	// Off is set if nothing is recorded. BehindSince is set if the last entries have not been written for a while.
	Off         bool
	BehindSince time.Time
}

// Timeline includes the gaps in the time that is asked for, whatever the other filters.
func (s *Service) Timeline(ctx context.Context, caller access.Caller, q TimelineQuery) (page Timeline, err error) {
	parsed, err := s.parseTimelineQuery(caller, q, time.Now())
	if err != nil {
		return page, err
	}
	parsed.WithGaps = true
	if page.TimelineRows, err = s.timelineRows(ctx, caller, parsed, timelineRows); err != nil {
		return page, err
	}
	page.Strip, page.Off = s.from.Timeline.Strip(parsed), !s.from.Timeline.IsRecording()
	if watched := s.from.Timeline.WatchedUntil(); !watched.IsZero() && time.Since(watched) > time.Minute {
		page.BehindSince = watched
	}
	return page, nil
}

// Excerpt is the latest of a node's or a workload's entries.
type Excerpt struct {
	TimelineRows
	// LastGap is when the latest gap began, or zero.
	LastGap time.Time
	Off     bool
	// Err says why the rows are missing.
	Err error
}

// excerpt leaves out the gaps from the entry gapsBefore on, unless that is 0.
func (s *Service) excerpt(ctx context.Context, caller access.Caller, q timeline.Query, gapsBefore int64) (e Excerpt) {
	ctx, cancel := context.WithTimeout(ctx, excerptWait)
	defer cancel()
	q.Namespaces, e.Off = caller.Scope.Namespaces.List(), !s.from.Timeline.IsRecording()
	e.TimelineRows, e.Err = s.timelineRows(ctx, caller, q, excerptRows)
	e.LastGap = s.from.Timeline.LastGap(q.From, gapsBefore)
	return e
}

// marksOn returns the marks for a node's charts.
func (s *Service) marksOn(caller access.Caller, q timeline.Query, history usage.History) []timeline.Mark {
	q.Namespaces, q.Since, q.Until = caller.Scope.Namespaces.List(), history.From, history.To
	return s.from.Timeline.Marks(q, maxMarks)
}
