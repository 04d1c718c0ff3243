package consent

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/drainability"
	"github.com/nodeyard/nodeyard/services/fault"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/plan"
)

// Drain is the consent that a drain's form collects beside the drain's options.
type Drain struct {
	// TypedName must be the node's name for disableEviction, and for forcing out the pods in ForcedOut.
	TypedName string
	ForcedOut Tick
	Ticks
}

// StartDrain starts a drain.
func (s *Service) StartDrain(ctx context.Context, caller access.Caller, request drain.Request, given Drain) (*drain.Drain, error) {
	if s.Policy.Allows(caller, access.Operate) {
		planned, err := plan.Make(s.Model, []string{request.Node}, request.Options.SelectingIn(caller.Scope.Namespaces.List()))
		if err != nil {
			return nil, err
		}
		if err := checkOthersUnharmed(caller, planned); err != nil {
			return nil, err
		}
		if err := s.checkDrain(ctx, caller, planned, given); err != nil {
			return nil, err
		}
		if request.Options, err = LossesOf(planned).narrow(request.Options, given.Ticks); err != nil {
			return nil, err
		}
		request.Options.ForceOutFor = uidsOf(ForcedOut(planned))
	}
	return s.Drains.Start(ctx, caller, request)
}

// checkOthersUnharmed refuses what would need a tick for a pod that the page could not show. The later checks may then name pods.
func checkOthersUnharmed(caller access.Caller, plans ...*plan.Plan) error {
	losses := LossesOf(plans...)
	atRisk := slices.Concat(losses.Unmanaged, losses.EmptyDir, losses.Stranded, losses.Unreplaced, ForcedOut(plans...))
	if len(cluster.PodsIn(atRisk, caller.Scope.Namespaces.Matcher())) < len(atRisk) {
		return fault.New(fault.Forbidden, "other-tenants",
			"A pod of another tenant would lose its work or data, or not run again. Only someone who may list that pod can accept that. Nothing was changed.")
	}
	return nil
}

func (s *Service) checkDrain(ctx context.Context, caller access.Caller, planned *plan.Plan, given Drain) error {
	node := planned.Nodes[0]
	if err := s.checkForcedOut(ctx, caller, node, ForcedOut(planned), PoweredOff{TypedName: given.TypedName, Pods: given.ForcedOut}); err != nil {
		return err
	}
	if planned.Policy.DisableEviction && given.TypedName != node.Name && s.Policy.Allows(caller, access.BypassBudget) {
		return needsConfirmation("To delete pods past their PodDisruptionBudgets, type the node's name, %s.", node.Name)
	}
	return LossesOf(planned).checkAccepted(given.Ticks)
}

// withoutTypedConsent is for the forms that ask for no typed name. They always evict, and force no pod out.
func withoutTypedConsent(options drainability.Options) drainability.Options {
	options.DisableEviction = false
	options.ForceOutFor = []types.UID{}
	return options
}

// StartMaintenance starts a maintenance.
func (s *Service) StartMaintenance(ctx context.Context, caller access.Caller, request maintenance.Request, given Ticks) (*maintenance.Maintenance, error) {
	request.Options = withoutTypedConsent(request.Options)
	if s.Policy.Allows(caller, access.Operate) {
		preview, err := s.Maintenances.Preview(ctx, request)
		if err != nil {
			return nil, err
		}
		if err := cmp.Or(checkOthersUnharmed(caller, preview.Steps...), checkNoneForcedOut(preview.Steps...)); err != nil {
			return nil, err
		}
		losses := LossesOf(preview.Steps...)
		if request.Options, err = losses.narrow(request.Options, given); err != nil {
			return nil, err
		}
		if request.Options.DeleteEmptyDirData {
			request.Options.ConsentFor = losses.withReplacements(request.Options.ConsentFor)
		}
	}
	return s.Maintenances.Start(ctx, caller, request)
}
