// Package autocordon cordons nodes whose checks keep failing, up to a limit, and uncordons them when they have recovered.
package autocordon

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/heartbeat"
	"github.com/nodeyard/nodeyard/services/hosts/inventory"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/notify"
	"github.com/nodeyard/nodeyard/services/store"
)

// Config holds the settings of automatic cordons. A node must also be healthy for After before its uncordon.
type Config struct {
	After      time.Duration      `name:"auto-cordon-after" group:"Hosts" default:"0" help:"How long a check fails before the cordon; 0 only shows the advice."`
	Max        string             `name:"auto-cordon-max" group:"Hosts" default:"20%" help:"The most automatic cordons: a count, or a share of the nodes."`
	Conditions []string           `name:"auto-cordon-conditions" group:"Hosts" placeholder:"TYPE" help:"Node conditions that count as a failed check while true."`
	Clock      clock.PassiveClock `kong:"-"`
}

var countOrShare = regexp.MustCompile(`^(\d{1,6}|\d{1,2}%|100%)$`)

// Check refuses bad settings.
func (c Config) Check() error {
	if c.After < 0 {
		return fault.BadFlag("--auto-cordon-after must not be negative.")
	}
	if !countOrShare.MatchString(c.Max) {
		return fault.BadFlag("--auto-cordon-max must be a count, or a share such as 20%%, not %q.", c.Max)
	}
	return nil
}

// Advice is a failing node, and what is done about it.
type Advice struct {
	Node, Reason string
	Status       CordonStatus
	// NodeCordoned is set whoever has cordoned it.
	NodeCordoned bool
}

// CordonStatus is what is done about a failing node.
type CordonStatus string

// The statuses.
const (
	// Advised means that automatic cordons are off.
	Advised  CordonStatus = "advised"
	Pending  CordonStatus = "pending"
	Cordoned CordonStatus = "cordoned"
	// UncordonedByUser means that a person has uncordoned it during this failure.
	UncordonedByUser CordonStatus = "yielded"
	AtLimit          CordonStatus = "atLimit"
	LastNode         CordonStatus = "lastNode"
	// MemberOut means that another member of the control plane or of etcd is out.
	MemberOut CordonStatus = "memberOut"
	Frozen    CordonStatus = "frozen"
)

var holder = cluster.Holder{Kind: cluster.ByHealth}

// reserverOf holds the reservation for one node, from the guard's consent until the cordon is in place.
func reserverOf(node string) cluster.Holder { return cluster.Holder{Kind: cluster.ByHealth, ID: node} }

// episode is stored once a node has been cordoned, until it has recovered. An episode without the hold means that a person has uncordoned the node.
type episode struct {
	Node string    `json:"node"`
	UID  types.UID `json:"uid"`
}

// Service watches the nodes' health.
type Service struct {
	config     Config
	model      *cluster.Model
	nodes      *nodes.Service
	hosts      *hosts.Service
	disruption *disruption.Service
	freezes    *freeze.Service
	audit      *audit.Log
	chat       *notify.Chat

	store    *store.Scope
	episodes store.Collection[episode]
	mirror   *store.Mirror[episode, episode]

	advice  atomic.Pointer[[]Advice]
	changes background.Signal
}

// Deps are what the service is built on.
type Deps struct {
	Store       *store.Scope
	Model       *cluster.Model
	Nodes       *nodes.Service
	Disruptions *disruption.Service
	Freezes     *freeze.Service
	Hosts       *hosts.Service
	Audit       *audit.Log
	Chat        *notify.Chat
}

// New loads the service. Run keeps its advice current, and Controller acts on failures.
func New(ctx context.Context, config Config, deps Deps) (_ *Service, err error) {
	s := &Service{
		config: config, model: deps.Model, nodes: deps.Nodes, disruption: deps.Disruptions, freezes: deps.Freezes, hosts: deps.Hosts, audit: deps.Audit, chat: deps.Chat,
		store: deps.Store, episodes: store.NewCollection[episode](deps.Store, "health", 1),
	}
	s.advice.Store(&[]Advice{})
	s.mirror, err = store.NewMirror(ctx, s.episodes, store.Whole)
	return s, err
}

// Advice lists the failing nodes by name, as of a second ago. Don't change it.
func (s *Service) Advice() []Advice { return *s.advice.Load() }

// Changes signals each change to the advice.
func (s *Service) Changes() *background.Signal { return &s.changes }

// Run keeps the advice current until ctx ends.
func (s *Service) Run(ctx context.Context) {
	background.All(ctx, s.mirror.Run, background.Every(time.Second, s.refreshAdvice))
}

func (s *Service) refreshAdvice(context.Context) {
	var advice []Advice
	failing := s.failing()
	atLimit, guard := sync.OnceValue(s.atLimit), sync.OnceValue(s.disruption.Guard)
	for _, name := range slices.Sorted(maps.Keys(failing)) {
		if node := s.model.Node(name); node != nil {
			observed := s.observe(name, node, failing[name], guard)
			observed.atLimit = atLimit
			advice = append(advice, Advice{name, failing[name], observed.cordonStatus(s.config.After), node.Cordoned()})
		}
	}
	earlier := s.advice.Swap(&advice)
	if !slices.Equal(advice, *earlier) {
		s.changes.Notify()
	}
}

// observe takes the node of that name, or nil.
func (s *Service) observe(name string, node *cluster.Node, failure string, guard func() disruption.Guard) observation {
	observed := observation{failure: failure, atLimit: s.atLimit, objections: func() disruption.Objections {
		return guard().Check(disruption.Request{Holder: holder, Node: name})
	}}
	observed.frozen = s.freezes.IsClusterFrozen()
	observed.reserved = s.disruption.HasReservation(reserverOf(name))
	observed.episode, _ = s.mirror.Get(name)
	if node != nil {
		observed.node = node.NodeState
	}
	return observed
}

// failing gives each failing node's first reason.
func (s *Service) failing() map[string]string {
	reasons := map[string]string{}
	for _, host := range s.hosts.Failing() {
		for _, check := range slices.Backward(host.Checks()) {
			if check.Status == corev1.ConditionFalse && host.Node != nil && host.Has(inventory.Compute) {
				reasons[host.Node.Name] = strings.TrimSuffix("Check "+check.Name+" fails: "+check.Message, ": ")
			}
		}
	}
	if len(s.config.Conditions) == 0 {
		return reasons
	}
	for _, node := range s.model.Nodes() {
		for i := range node.Status.Conditions {
			if c := &node.Status.Conditions[i]; c.Status == corev1.ConditionTrue && slices.Contains(s.config.Conditions, string(c.Type)) {
				reasons[node.Name] = cmp.Or(reasons[node.Name], phrase.Clip(strings.TrimSuffix("Condition "+string(c.Type)+": "+c.Message, ": "), heartbeat.MaxMessageLength))
			}
		}
	}
	return reasons
}

// cordoned names the nodes that have the automatic cordon's hold.
func (s *Service) cordoned() (names []string) {
	for _, node := range s.model.Nodes() {
		if node.HeldBy(holder) {
			names = append(names, node.Name)
		}
	}
	return names
}

func (s *Service) atLimit() bool {
	limit, _ := intstr.GetScaledValueFromIntOrPercent(new(intstr.Parse(s.config.Max)), len(s.model.Nodes()), true) // The flag has been checked.
	return len(s.cordoned()) >= limit
}
