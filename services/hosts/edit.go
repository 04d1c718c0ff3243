package hosts

import (
	"context"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/hosts/inventory"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// Patch changes some of a host's fields. With a Version it applies only to that version of the host.
type Patch struct {
	inventory.Draft
	// SomeLabels sets and removes labels, where the draft's would replace them all.
	SomeLabels nodes.LabelPatch
	Version    *int64
	// Consent is for the pods that Kubernetes deletes once the host's labels are on its Node.
	Consent rules.Consent
}

func checkFree(spec inventory.Spec, owners map[string]string) error {
	for _, address := range spec.Addresses() {
		if owner := owners[address]; owner != "" && owner != spec.Name {
			return fault.New(fault.Conflict, "address-taken", "The address %s already belongs to host %s.", address, owner)
		}
	}
	return nil
}

// Create adds a host. The consent means what Patch.Consent does.
func (s *Service) Create(ctx context.Context, caller access.Caller, draft inventory.Draft, consent rules.Consent) error {
	return s.operations.Do(ctx, caller, access.ManageHosts, hostChange("create-host", draft.Name, ""), func(ctx context.Context) error {
		spec, err := draft.ApplyTo(inventory.Spec{})
		if err != nil {
			return err
		}
		return s.save(ctx, caller, spec.Name, consent, func(t *transaction) (*Host, error) {
			switch {
			case t.host(spec.Name) != nil:
				return nil, fault.New(fault.Conflict, "host-exists", "There is already a host named %s. Edit that one, or choose another name.", spec.Name)
			case len(t.hosts) >= inventory.MaxHosts:
				return nil, inventory.ErrTooMany
			}
			return Host{}.withSpec(spec), nil
		})
	})
}

// Update changes a host.
func (s *Service) Update(ctx context.Context, caller access.Caller, name string, patch Patch) error {
	return s.operations.Do(ctx, caller, access.ManageHosts, hostChange("edit-host", name, nodes.Edit{Labels: patch.SomeLabels}.String()), func(ctx context.Context) error {
		return s.save(ctx, caller, name, patch.Consent, func(t *transaction) (*Host, error) {
			h := t.host(name)
			draft := patch.Draft
			switch {
			case h == nil:
				return nil, noSuchHost(name)
			case draft.Name != "" && draft.Name != name:
				return nil, inventory.Invalid("A host keeps its name. To rename %s, delete it and add it again.", name)
			case patch.Version != nil && *patch.Version != h.Version:
				return nil, fault.New(fault.Conflict, "host-changed", "Someone else has changed %s since you read it. Look at it again, and repeat your change.", name)
			}
			base := h.Spec
			base.Labels = patch.SomeLabels.ApplyTo(h.Labels)
			draft.Name = name
			spec, err := draft.ApplyTo(base)
			return h.withSpec(spec), err
		})
	})
}

// save stores one host, and patches its Node's labels. If the patch fails, the label sync controller tries again.
func (s *Service) save(ctx context.Context, caller access.Caller, name string, consent rules.Consent, next func(*transaction) (*Host, error)) error {
	err := s.transact(ctx, func(t *transaction) error {
		h, err := next(t)
		if err != nil {
			return err
		}
		if err := checkFree(h.Spec, t.addresses()); err != nil {
			return err
		}
		node, edit := s.nodeEditOf(t.snapshot, h)
		deletions, err := s.nodes.PodDeletions([]string{node}, edit)
		if err != nil {
			return err
		}
		if err := s.nodes.CheckDeletions(caller, deletions, consent); err != nil {
			return err
		}
		return t.commit(ctx, t.put(h))
	})
	if err == nil {
		_ = s.syncLabels(ctx, name)
	}
	return err
}

// Delete removes a host that isn't running. Its Node stays.
func (s *Service) Delete(ctx context.Context, caller access.Caller, name string) error {
	return s.operations.Do(ctx, caller, access.ManageHosts, hostChange("delete-host", name, ""), func(ctx context.Context) error {
		return s.transact(ctx, func(t *transaction) error {
			h := t.host(name)
			switch {
			case h == nil:
				return noSuchHost(name)
			case s.view(t.snapshot, h).Status() == Running:
				return fault.New(fault.Conflict, "host-running", "%s is running. Take it down, or stop its agent, before you delete it.", name)
			case h.CheckIdle() != nil:
				return h.CheckIdle()
			}
			s.unstored.forget(h.ID)
			return t.commit(ctx, s.records.Delete(name), s.reports.Delete(h.ID), s.leases.Revoke(h.ID))
		})
	})
}

// CheckIdle refuses a host on which long work is under way.
func (h *Host) CheckIdle() error {
	if h.Install == Installing || h.Transition.State == TransitionRunning {
		return fault.New(fault.Conflict, "host-busy", "%s is being installed, or is going down or up. Wait for that to end, or cancel it.", h.Name)
	}
	return nil
}
