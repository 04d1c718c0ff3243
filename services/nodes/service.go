// Package nodes changes Node objects: cordons, labels and taints.
// Every write is a compare-and-swap, so concurrent editors lose nothing.
package nodes

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/nodeyard/nodeyard/services/access/operation"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/memo"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
)

const (
	// FieldManager is the field manager of all of Nodeyard's changes to a Node but its cordons and their marks.
	FieldManager = "nodeyard"
	editTimeout  = 8 * time.Second
	catchUpWait  = 2 * time.Second
	// cachedFor is how long viewers share what is read on demand.
	cachedFor = 10 * time.Second
)

var onConflict = wait.Backoff{Steps: 20, Duration: 5 * time.Millisecond, Factor: 1.3, Jitter: 1}

// Service changes nodes.
type Service struct {
	conn       *cluster.Connection
	model      *cluster.Model
	operations operation.Executor
	freezes    *freeze.Service
	heartbeats *memo.Cache[*cluster.NodeState, Heartbeat]
}

// New returns the service.
func New(conn *cluster.Connection, model *cluster.Model, operations operation.Executor, freezes *freeze.Service) *Service {
	return &Service{conn: conn, model: model, operations: operations, freezes: freezes, heartbeats: memo.New[*cluster.NodeState, Heartbeat](cachedFor)}
}

// edit reads the node afresh and lets write change it, again if somebody else
// was faster. It returns once the model shows the result.
func (s *Service) edit(ctx context.Context, name string, write func(context.Context, *cluster.NodeState) (*corev1.Node, error)) (*cluster.NodeState, error) {
	limited, cancel := context.WithTimeout(ctx, editTimeout)
	defer cancel()
	var written *corev1.Node
	err := retry.RetryOnConflict(onConflict, func() error {
		state, err := s.conn.ReadNodeState(limited, name)
		if err == nil {
			written, err = write(limited, state)
		}
		return err
	})
	if err != nil {
		return nil, s.explainEdit(name, err)
	}
	limited, cancel = context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	s.model.Changes().Await(limited, func() bool { return s.model.NodeVersion() >= cluster.Version(written) })
	return cluster.NewNodeState(written), nil
}

func (s *Service) explainEdit(name string, err error) error {
	alreadyExplained := !fault.Is(err, fault.Internal)
	switch {
	case alreadyExplained:
		return err
	case apierrors.IsNotFound(err):
		return cluster.NoSuchNode(name)
	}
	return s.conn.Explain(err, "patch", "nodes")
}

// mergePatch is a change that holds only for the version that was read. A nil value removes its key.
type mergePatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Labels          LabelPatch         `json:"labels,omitempty"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Unschedulable *bool           `json:"unschedulable,omitempty"`
		Taints        *[]corev1.Taint `json:"taints,omitempty"`
		PodCIDR       string          `json:"podCIDR,omitempty"`
		PodCIDRs      []string        `json:"podCIDRs,omitempty"`
	} `json:"spec"`
}

func (s *Service) patch(ctx context.Context, state *cluster.NodeState, patch mergePatch) (*corev1.Node, error) {
	return s.patchAs(ctx, FieldManager, state, patch)
}

func (s *Service) patchAs(ctx context.Context, manager string, state *cluster.NodeState, patch mergePatch) (*corev1.Node, error) {
	patch.Metadata.ResourceVersion = state.ResourceVersion
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return s.conn.Client.CoreV1().Nodes().Patch(ctx, state.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: manager})
}
