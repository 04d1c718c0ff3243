package drain

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/rbac"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// Eviction asks for one pod to be evicted. The UID, if given, keeps a
// successor of the same name from being taken for it.
type Eviction struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
	Reason    string    `json:"reason"`
	// Options may only give consent. Force and DeleteEmptyDirData are short for the options of those names.
	Options            rules.Options   `json:"options"`
	Force              bool            `json:"force"`
	DeleteEmptyDirData bool            `json:"deleteEmptyDirData"`
	DespiteFreeze      freeze.Override `json:"despiteFreeze"`
	// TypedName is the node's name as the person has typed it.
	TypedName string `json:"-"`
}

func (e Eviction) options() rules.Options {
	options := e.Options
	options.Force = options.Force || e.Force
	options.DeleteEmptyDirData = options.DeleteEmptyDirData || e.DeleteEmptyDirData
	return options
}

// Find returns the pod that the eviction means, and what evicting it would lose.
func (e Eviction) Find(model *cluster.Model, node *cluster.Node, sees func(namespace string) bool) (*cluster.Pod, rules.Losses, error) {
	options := e.options()
	if options.String() != options.OnlyConsent().String() {
		return nil, nil, fault.New(fault.Invalid, "bad-option", "An eviction takes only the options that give consent.")
	}
	policy, err := options.Check()
	if err != nil {
		return nil, nil, err
	}
	at := slices.IndexFunc(node.Pods, func(pod *cluster.Pod) bool {
		return sees(pod.Namespace) && pod.Namespace == e.Namespace && pod.Name == e.Name && (e.UID == "" || pod.UID == e.UID)
	})
	if at < 0 {
		return nil, nil, e.notFound(node.Name)
	}
	pod := node.Pods[at]
	if pod.Spec.Mirror {
		return nil, nil, fault.New(fault.Conflict, "static-pod", "%s is a static pod, which can't be evicted. Remove its manifest on %s instead.", pod.Key(), node.Name)
	}
	return pod, plan.LossesOfEviction(model, node, pod, policy), nil
}

func (e Eviction) notFound(node string) error {
	return fault.New(fault.NotFound, "pod-not-found", "%s holds no such pod as %q. It may have gone or been replaced; see the node's pods.", node, phrase.Clip(e.Namespace+"/"+e.Name, 320))
}

// EvictionDetail is how the audit entry of a single eviction names its pod.
func EvictionDetail(namespace, pod string) string { return "Pod " + namespace + "/" + pod + "." }

// Evict evicts one pod from a node, within its budget. It asks once and doesn't wait.
func (s *Service) Evict(ctx context.Context, caller access.Caller, nodeName string, e Eviction) error {
	change := audit.Change{Action: "evict", Target: nodeName, Reason: e.Reason, Detail: EvictionDetail(e.Namespace, e.Name)}
	return s.operations.Do(ctx, caller, access.Evict, change, func(ctx context.Context) error {
		node, err := s.readFresh(ctx, nodeName)
		if err != nil {
			return err
		}
		pod, losses, err := e.Find(s.model, node, caller.Scope.Namespaces.Matcher())
		if err != nil {
			return err
		}
		if err := s.operations.RBAC.Require(ctx, caller, rbac.EvictPod(pod.Namespace, pod.Name)); err != nil {
			return err
		}
		if _, err := s.nodes.FreezesOverPods(pod).Admit(s.operations.Policy, caller, e.DespiteFreeze); err != nil {
			return err
		}
		if _, err := s.BindConsent(ctx, caller, "Evicting "+pod.Key(), e.options(), losses); err != nil {
			return err
		}
		if err := CheckTypedName(e.Options, nodeName, e.TypedName); err != nil {
			return err
		}
		version, err := s.evictionVersion(ctx)
		if err != nil {
			return err
		}
		request := removal{pod: pod, evictionVersion: version}
		err = s.remove(ctx, request)
		switch why := s.removalObstacle(request, err); {
		case why == nil:
			return nil
		case cluster.LacksPermission(err) || apierrors.ReasonForError(err) == "" && why.nextStep.IsZero():
			return s.conn.Explain(err, "create", "pods/eviction")
		case why.message.IsZero():
			return e.notFound(nodeName)
		default:
			return fault.New(fault.Conflict, "eviction-refused", "%s was not evicted. %s %s", pod.Key(), why.message.Without(msgTryingAgain), why.nextStep)
		}
	})
}
