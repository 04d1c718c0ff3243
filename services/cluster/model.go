package cluster

import (
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/lru"

	"github.com/nodeyard/nodeyard/services/base/background"
)

// Model is the read model. What it returns is immutable and may be kept.
type Model struct {
	relatedObjects
	ownPod          atomic.Pointer[types.NamespacedName]
	actionNamespace atomic.Pointer[string]
	ownerLabel      string

	podMetas         interner[PodMeta]
	podMetaCount     atomic.Uint32
	specs            interner[Spec]
	parts            specParts
	labelKeys        interner[[]labelKey]
	jobStates        interner[Job]
	volumeAffinities interner[nodeaffinity.LazyErrorNodeSelector]

	nodeEvents, podEvents eventLog
	eventChanges          background.Signal

	changes         background.Signal
	observers       []func(Change)
	watch           watchObservers
	serverVersion   atomic.Pointer[version.Version]
	lastProbeAnswer atomic.Pointer[time.Time]
	restartDenied   atomic.Bool
	// securityResults has the violations of each securityCheck.
	securityResults *lru.Cache

	mu          sync.RWMutex
	syncStates  map[Resource]syncState
	entries     map[string]*nodeEntry
	nodeNames   map[types.UID]string
	pods        map[types.UID]*Pod
	podsByOwner map[types.UID][]*Pod
	unscheduled map[types.UID]*Pod
	// podsByNamespace has no empty list.
	podsByNamespace map[string]*podList
	// sortedEntries caches the entries whose node exists, and nodes their Nodes. Nil means out of date.
	sortedEntries []*nodeEntry
	nodes         []*Node
	// controlPlane caches ControlPlaneNodes. Nil means out of date.
	controlPlane []*NodeState
	nodeVersion  uint64
	podVersion   uint64
}

// nodeEntry is what the model has under one node name. Pods can be bound to the name before the node exists.
type nodeEntry struct {
	// state is nil while there is no Node object.
	state *NodeState
	pods  []*Pod
	// cached is nil when out of date. While it is set, it shares the slice of pods.
	cached *Node
}

func (e *nodeEntry) node() *Node {
	if e.cached == nil {
		e.cached = newNode(e.state, e.pods)
	}
	return e.cached
}

// NewModel returns an empty model that only Put and Delete change.
func NewModel() *Model {
	return &Model{
		syncStates: map[Resource]syncState{}, entries: map[string]*nodeEntry{}, nodeNames: map[types.UID]string{},
		pods: map[types.UID]*Pod{}, podsByOwner: map[types.UID][]*Pod{}, unscheduled: map[types.UID]*Pod{},
		podsByNamespace: map[string]*podList{},
		securityResults: lru.New(maxSecurityResults),
		nodeEvents:      eventLog{maxBytes: maxNodeEventBytes}, podEvents: eventLog{maxBytes: maxPodEventBytes},
	}
}
