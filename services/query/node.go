package query

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
	"github.com/nodeyard/nodeyard/services/cluster/devices"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/hosts/autocordon"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/timeline"
)

const (
	eventsShown = 50
	// DrainsShown is how many drains a node or a workload lists, and drainsWait bounds how long a slow store holds up a node's page.
	DrainsShown = 5
	drainsWait  = time.Second
)

// NodeDetail is one node with its pods.
type NodeDetail struct {
	Row
	Namespaces []*capacity.Namespace
	Readings   *usage.Readings
	HasDisks   bool
	Devices    devices.Inventory
	// Attached are the volumes attached to the node.
	Attached []*cluster.Volume
	// OtherAttached counts the volumes of other tenants, which Attached leaves out.
	OtherAttached int
	// AttachedUnknown is set if Nodeyard may not list VolumeAttachments.
	AttachedUnknown bool
}

// OtherTenants is the sum of the pods that the caller may not see, or nil if there are none.
func (d *NodeDetail) OtherTenants() *capacity.Namespace {
	if last := len(d.Namespaces) - 1; last >= 0 && d.Namespaces[last].Name == capacity.OtherTenants {
		return d.Namespaces[last]
	}
	return nil
}

func (s *Service) findNode(name string) (*cluster.Node, error) {
	if node := s.from.Model.Node(name); node != nil {
		return node, nil
	}
	return nil, cluster.NoSuchNode(phrase.Clip(name, 253))
}

// Node returns one node from memory, and has its pods' usage and its disks fetched from now on.
func (s *Service) Node(caller access.Caller, name string) (*NodeDetail, error) {
	node, err := s.findNode(name)
	if err != nil {
		return nil, err
	}
	s.from.Usage.Viewed(name)
	s.from.Disks.Viewed(name)
	s.from.Drainable.Viewed(name)
	join, sees := s.newJoin(caller.Scope), caller.Scope.Namespaces.Matcher()
	detail := &NodeDetail{
		Row: join.lazy(node).finish(), Readings: join.readings, HasDisks: s.from.Disks.Enabled(),
		Namespaces: capacity.Fold(capacity.ByNamespace(slices.Values(node.Pods), join.readings), sees),
		Devices:    narrow(caller, devices.Count(s.from.Model, []*cluster.Node{node}, false)),

		AttachedUnknown: !s.from.Model.Readable(cluster.Attachments),
	}
	for _, attachment := range s.from.Model.AttachmentsOn(name) {
		if !attachment.Attached {
			continue
		}
		volume := s.from.Model.Volume(attachment.Volume)
		if volume == nil {
			volume = &cluster.Volume{Name: attachment.Volume}
		}
		if sees(volume.ClaimNamespace()) {
			detail.Attached = append(detail.Attached, volume)
		} else {
			detail.OtherAttached++
		}
	}
	return detail, nil
}

// NodeTab is a part of a node's page.
type NodeTab string

// The tabs.
const (
	OverviewTab NodeTab = ""
	EventsTab   NodeTab = "events"
	LabelsTab   NodeTab = "labels"
	SystemTab   NodeTab = "system"
)

// NodeReportQuery asks for one tab, and for the span of its charts.
type NodeReportQuery struct {
	Tab  NodeTab `schema:"tab"`
	Span string  `schema:"range"`
}

// NodeReport is a node's detail, with the parts that may take a request to another server.
type NodeReport struct {
	*NodeDetail
	Tab   NodeTab
	Links []Link
	// CanReboot is set if the server runs the built-in action for that.
	CanReboot bool
	// Heartbeat is set for a node that isn't Ready.
	Heartbeat *nodes.Heartbeat
	// Host is its host's name, or empty.
	Host   string
	Advice []autocordon.Advice
	// Marks names the maintenances that have marked the node, and that the store doesn't know.
	Marks []string

	// Span is the one of Spans that History covers. History is only for the overview, and the timeline and the drains only for the tab of events.
	Span    string
	Spans   []string
	History usage.History
	Events  []cluster.Event
	NodeTimeline
	// Drains are the latest of DrainCount.
	Drains     []*drain.Summary
	DrainCount int
	// HistoryErr, EventsErr and DrainsErr say why a part is missing. The rest is still valid.
	HistoryErr, EventsErr, DrainsErr error
}

// NodeReport reads from the store and from Prometheus only what the tab shows.
func (s *Service) NodeReport(ctx context.Context, caller access.Caller, name string, q NodeReportQuery) (*NodeReport, error) {
	if err := fault.CheckChoice("tab", q.Tab, []NodeTab{EventsTab, LabelsTab, SystemTab}); err != nil {
		return nil, err
	}
	detail, err := s.Node(caller, name)
	if err != nil {
		return nil, err
	}
	report := &NodeReport{NodeDetail: detail, Tab: q.Tab, Links: s.nodeLinks(name), Span: cmp.Or(q.Span, "hour"), Spans: s.from.History.Spans()}
	lifetime := s.from.Timeline.PresentLifetime(name)
	_, report.CanReboot = s.from.Maintenances.Actions().Find(action.BuiltInReboot)
	report.Events, report.EventsErr = s.nodeEvents(caller, name, lifetime)
	report.Host = s.from.Hosts.NameOf(detail.Node)
	report.Advice = s.adviceOn(name)
	report.CordonWarnings = s.CordonWarnings(caller, false, name)
	report.Marks = s.from.Maintenances.MarksOn(detail.Node)
	report.Heartbeat = s.LastHeartbeat(ctx, caller, detail.Node)
	switch q.Tab {
	case OverviewTab:
		report.History, report.HistoryErr = s.nodeHistory(ctx, name, report.Span, lifetime)
		report.ChartMarks = s.marksOn(caller, entriesOf(name, lifetime), report.History)
	case EventsTab:
		s.addPast(ctx, caller, report, lifetime)
	default:
	}
	return report, nil
}

// addPast fetches the node's drains while it reads its timeline.
func (s *Service) addPast(ctx context.Context, caller access.Caller, report *NodeReport, lifetime timeline.Lifetime) {
	var fetching sync.WaitGroup
	defer fetching.Wait()
	fetching.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, drainsWait)
		defer cancel()
		report.Drains, report.DrainCount, report.DrainsErr = s.Drains(ctx, caller, DrainQuery{Node: report.Name, Since: lifetime.PredecessorRemoved}, Page{Limit: DrainsShown})
	})
	report.NodeTimeline = s.nodeTimeline(ctx, caller, report.Name, lifetime)
}

// LastHeartbeat reads the lease of a node that isn't Ready. For any other it is nil.
func (s *Service) LastHeartbeat(ctx context.Context, _ access.Caller, node *cluster.Node) *nodes.Heartbeat {
	if node.Ready() {
		return nil
	}
	return new(s.from.Nodes.LastHeartbeat(ctx, node.NodeState))
}

// firstEventsWait is for a request just after the start, since the server is ready before it has the Events.
const firstEventsWait = 10 * time.Second

// NodeEvents returns a node's latest Events, newest first.
func (s *Service) NodeEvents(ctx context.Context, caller access.Caller, name string) ([]cluster.Event, error) {
	if _, err := s.findNode(name); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, firstEventsWait)
	defer cancel()
	s.from.Model.Changes().Await(ctx, func() bool { return !s.from.Model.IsLoading(cluster.NodeEvents) })
	return s.nodeEvents(caller, name, s.from.Timeline.PresentLifetime(name))
}

// nodeEvents leaves out those of an earlier node of the same name. An Event's time has whole seconds.
func (s *Service) nodeEvents(caller access.Caller, name string, lifetime timeline.Lifetime) ([]cluster.Event, error) {
	events, err := s.from.Model.NodeEvents(name)
	if err != nil {
		return nil, err
	}
	since := lifetime.PredecessorRemoved.Truncate(time.Second)
	return s.visibleEvents(caller, lo.Reject(events, func(e cluster.Event, _ int) bool { return e.Time.Before(since) })), nil
}

// visibleEvents keeps those that repeat the audit log only for callers who may read that.
func (s *Service) visibleEvents(caller access.Caller, events []cluster.Event) []cluster.Event {
	if !s.policy.Allows(caller, access.ReadAudit) || isTenant(caller) {
		events = slices.DeleteFunc(slices.Clone(events), cluster.Event.RepeatsAudit)
	}
	return narrowEach(caller, events[:min(len(events), eventsShown)])
}

// NodeHistory returns a node's last hour, day, week or month.
func (s *Service) NodeHistory(ctx context.Context, _ access.Caller, name, span string) (usage.History, error) {
	if _, err := s.findNode(name); err != nil {
		return usage.History{}, err
	}
	return s.nodeHistory(ctx, name, span, s.from.Timeline.PresentLifetime(name))
}

func (s *Service) nodeHistory(ctx context.Context, name, span string, lifetime timeline.Lifetime) (usage.History, error) {
	history, err := s.from.History.History(ctx, name, span)
	if lifetime.PredecessorRemoved.After(history.From) {
		history = history.Since(lifetime.PredecessorRemoved)
	}
	return history, err
}
