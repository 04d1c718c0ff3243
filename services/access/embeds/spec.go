package embeds

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

const (
	defaultLifetime = 30 * 24 * time.Hour
	maxSeconds      = 5 * 365 * 24 * 60 * 60
)

// View is what a link shows.
type View string

// The views.
const (
	Nodes     View = "nodes"
	Map       View = "map"
	Totals    View = "totals"
	Node      View = "node"
	Drains    View = "drains"
	Workloads View = "workloads"
	Devices   View = "devices"
)

// Views lists every view.
var Views = []View{Nodes, Map, Totals, Node, Drains, Workloads, Devices}

// Spec is all that a link can ever show.
type Spec struct {
	View          View   `json:"view"`
	LabelSelector string `json:"labelSelector"`
	// Node is for the view of one node.
	Node string `json:"node"`
	// Theme is auto, light or dark.
	Theme string `json:"theme"`
	// Namespace and PodSelector are for the view of workloads.
	Namespace   string `json:"namespace"`
	PodSelector string `json:"podSelector"`
	// HideTenants leaves out people and their reasons, and from the views of nodes the names of all namespaces and pods.
	HideTenants bool `json:"hideTenants"`
}

// Request asks for a link. With no TTLSeconds it lasts 30 days.
type Request struct {
	Spec
	// HideTenants is true if nil. It takes the place of Spec.HideTenants.
	HideTenants *bool `json:"hideTenants"`
	TTLSeconds  int64 `json:"ttlSeconds"`
}

// Check refuses a bad request, and returns its spec with the defaults filled in.
func (r Request) Check() (Spec, error) {
	r.Spec.HideTenants = ptr.Deref(r.HideTenants, true)
	return r.Spec.Check()
}

// Check refuses a bad spec, and fills in the defaults.
func (s Spec) Check() (Spec, error) {
	s.View = cmp.Or(s.View, Nodes)
	s.Theme = cmp.Or(s.Theme, "auto")
	if _, err := cluster.ParseSelector("label selector", s.LabelSelector); err != nil {
		return s, err
	}
	if _, err := cluster.ParseSelector("pod selector", s.PodSelector); err != nil {
		return s, err
	}
	switch {
	case !slices.Contains(Views, s.View):
		return s, fault.New(fault.Invalid, "bad-embed", "view must be nodes, map, totals, node, drains, workloads or devices, not %q.", phrase.Clip(string(s.View), 64))
	case !slices.Contains([]string{"auto", "light", "dark"}, s.Theme):
		return s, fault.New(fault.Invalid, "bad-embed", "theme must be auto, light or dark, not %q.", phrase.Clip(s.Theme, 64))
	case s.View == Node && len(validation.IsDNS1123Subdomain(s.Node)) > 0:
		return s, fault.New(fault.Invalid, "bad-embed", "The view of one node needs that node's name.")
	case s.View != Node && s.Node != "":
		return s, fault.New(fault.Invalid, "bad-embed", "A node's name goes with the view of one node only. Narrow other views with a label selector.")
	case s.View == Workloads && len(validation.IsDNS1123Label(s.Namespace)) > 0:
		return s, fault.New(fault.Invalid, "bad-embed", "The view of workloads needs the name of their namespace.")
	case s.View == Workloads && s.LabelSelector != "":
		return s, fault.New(fault.Invalid, "bad-embed", "A label selector picks nodes. Narrow the view of workloads with a pod selector.")
	case s.View != Workloads && s.Namespace+s.PodSelector != "":
		return s, fault.New(fault.Invalid, "bad-embed", "A namespace and a pod selector go with the view of workloads only.")
	}
	return s, nil
}

// Caller is whoever holds a link with this spec: not signed in, and limited to its namespace. query.EmbedReader limits the nodes.
func (s Spec) Caller() access.Caller {
	scope := access.Scope{HidesPeople: s.HideTenants}
	switch {
	case s.View == Workloads:
		scope.Namespaces = access.OnlyNamespaces(s.Namespace)
	case s.HideTenants:
		scope.Namespaces = access.OnlyNamespaces()
	}
	return access.Caller{Scope: scope}
}

// Subject names what the view is of.
func (s Spec) Subject() string {
	if s.View == Workloads {
		return strings.TrimSpace(s.Namespace + " " + s.PodSelector)
	}
	return cmp.Or(s.Node, s.LabelSelector, "all nodes")
}

func (r Request) lifetime() (time.Duration, error) {
	if r.TTLSeconds < 0 || r.TTLSeconds > maxSeconds {
		return 0, fault.New(fault.Invalid, "bad-embed", "ttlSeconds must be from 1 to %d (five years), or left out for 30 days.", maxSeconds)
	}
	return cmp.Or(time.Duration(r.TTLSeconds)*time.Second, defaultLifetime), nil
}
