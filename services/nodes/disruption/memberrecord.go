package disruption

import (
	"context"
	"slices"
	"time"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

const (
	membersKey      = "members"
	membersDebounce = 500 * time.Millisecond
)

// memberRecord is stored also with no members, as in a managed cluster.
type memberRecord struct {
	Members Members `json:"members"`
}

func membersIn(scope *store.Scope) store.Collection[memberRecord] {
	return store.NewCollection[memberRecord](scope, "control-plane", 1)
}

// MigrateMembers stores the members that list returns, unless the store has a list already. One of format 1 has none.
func MigrateMembers(ctx context.Context, scope *store.Scope, list func() (Members, error)) error {
	records := membersIn(scope)
	if stored, err := records.Get(ctx, membersKey); err != nil || stored.Revision != 0 {
		return err
	}
	members, err := list()
	if err != nil {
		return err
	}
	_, err = scope.Commit(ctx, records.Unchanged(membersKey, 0), records.Put(membersKey, memberRecord{members}))
	return err
}

func (s *Service) currentMembers() Members {
	stored, _ := s.memberMirror.Get(membersKey)
	return stored.Updated(PresentMembers(s.model), s.clock.Now())
}

func (s *Service) isStored(members Members) bool {
	stored, found := s.memberMirror.Get(membersKey)
	return found && slices.Equal(stored, members)
}

// editMembers stores what edit makes of the members.
func (s *Service) editMembers(ctx context.Context, fence store.TxnOp, edit func(Guard) (Members, error)) error {
	unchanged := s.members.NoneWrittenAfter(s.memberMirror.Revision())
	if err := s.model.Freshness().Err(); err != nil {
		return err
	}
	members, err := edit(s.Guard())
	if err != nil {
		return err
	}
	revision, err := s.store.Commit(ctx, fence, unchanged, s.members.Put(membersKey, memberRecord{members}))
	s.memberMirror.WaitFor(ctx, revision)
	return err
}

// MemberController stores the members as they come and go. It is for the elected replica.
func (s *Service) MemberController() controller.Controller {
	return controller.Controller{
		Name: "members", Watch: []*background.Signal{s.model.Changes(), s.MemberChanges()}, Debounce: membersDebounce,
		Keys: func() []string {
			if !s.model.Freshness().Current() || s.isStored(s.currentMembers()) {
				return nil
			}
			return []string{membersKey}
		},
		NewReconciler: controller.Stateless(func(ctx context.Context, work *controller.Work, _ string) (time.Duration, error) {
			return 0, s.editMembers(ctx, work.Term.Fence(), func(guard Guard) (Members, error) { return guard.Members, nil })
		}),
	}
}

// MemberChanges signals each change to the stored members.
func (s *Service) MemberChanges() *background.Signal { return s.memberMirror.Changes() }

// ForgetMember takes an admin's word that a missing member is gone for good.
func (s *Service) ForgetMember(ctx context.Context, caller access.Caller, name, reason string) error {
	forget := func(guard Guard) (Members, error) {
		at := guard.Members.index(name)
		if at < 0 {
			return nil, fault.New(fault.NotFound, "member-not-found", "No member of the control plane or of etcd is named %q.", phrase.Clip(name, 253))
		}
		if guard.statusOf(guard.Members[at]).State != Missing {
			return nil, fault.New(fault.Conflict, "member-present", "%s still has its Node and its role. Delete the Node first.", name)
		}
		return slices.Delete(guard.Members, at, at+1), nil
	}
	change := audit.Change{Action: "forget-member", Target: name, Reason: reason}
	return s.operations.Do(ctx, caller, access.ManageHosts, change, func(ctx context.Context) error {
		return store.Retry(ctx, func() error { return s.editMembers(ctx, store.TxnOp{}, forget) })
	})
}
