package drain

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/audit"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drainability"
	"github.com/nodeyard/nodeyard/services/fault"
	"github.com/nodeyard/nodeyard/services/phrase"
	"github.com/nodeyard/nodeyard/services/rbac"
)

// Eviction asks for one pod to be evicted. The UID, if given, keeps a
// successor of the same name from being taken for it.
type Eviction struct {
	Namespace          string    `json:"namespace"`
	Name               string    `json:"name"`
	UID                types.UID `json:"uid"`
	Reason             string    `json:"reason"`
	Force              bool      `json:"force"`
	DeleteEmptyDirData bool      `json:"deleteEmptyDirData"`
}

// Find returns the pod that the eviction means, and what evicting it would lose.
func (e Eviction) Find(model *cluster.Model, node *cluster.Node) (*cluster.Pod, drainability.Decision, error) {
	for _, pod := range node.Pods {
		if pod.Namespace != e.Namespace || pod.Name != e.Name || e.UID != "" && pod.UID != e.UID {
			continue
		}
		if pod.Spec.Mirror {
			return nil, drainability.Decision{}, fault.New(fault.Conflict, "static-pod", "%s is a static pod, which can't be evicted. Remove its manifest on %s instead.", pod.Key(), node.Name)
		}
		if !pod.Active() {
			return pod, drainability.Decision{Action: drainability.Evict}, nil
		}
		policy, err := drainability.Options{Force: e.Force, DeleteEmptyDirData: e.DeleteEmptyDirData}.Check()
		return pod, policy.DecideLosses(model, pod), err
	}
	return nil, drainability.Decision{}, e.notFound(node.Name)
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
		pod, decision, err := e.Find(s.model, node.WithPodsIn(caller.Scope.Namespaces.Matcher()))
		if err != nil {
			return err
		}
		if err := s.operations.RBAC.Require(ctx, caller, rbac.EvictPod(pod.Namespace, pod.Name)); err != nil {
			return err
		}
		if decision.Action == drainability.NeedsConsent {
			return fault.New(fault.NeedsConsent, "needs-consent", "Evicting %s needs consent: set %s to true. %s", pod.Key(), strings.Join(decision.Missing(), " and "), decision.Explanation())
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
		case cluster.LacksPermission(err) || apierrors.ReasonForError(err) == "" && why.nextStep == "":
			return s.conn.Explain(err, "create", "pods/eviction")
		case why.message == "":
			return e.notFound(nodeName)
		default:
			return fault.New(fault.Conflict, "eviction-refused", "%s was not evicted. %s %s", pod.Key(), strings.TrimSuffix(why.message, tryingAgain), why.nextStep)
		}
	})
}
