package onboard

import (
	"context"
	"slices"
	"time"

	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

// OrphanController ends the runs whose replica is gone, and removes those of deleted hosts. It is for the elected replica.
func (s *Service) OrphanController() controller.Controller {
	keys := func() (hostIDs []string) {
		for _, heading := range s.records.Headings(func(store.Heading) bool { return true }) {
			run, unarchived := s.records.Digest(heading.ID)
			if !unarchived {
				run = summary{host: heading.Subject, hostID: heading.ID}
			}
			if s.judge(run) != keepRun {
				hostIDs = append(hostIDs, run.hostID)
			}
		}
		return hostIDs
	}
	return controller.Controller{Name: "orphaned onboarding", Keys: keys, Resync: time.Second, Workers: 4, NewReconciler: controller.Stateless(s.reconcileOrphan)}
}

func (s *Service) judge(run summary) orphanAction {
	hostID := ""
	if host, err := s.hosts.Get(run.host); err == nil {
		hostID = host.ID
	}
	return judgeOrphan(run, s.leases.Alive(run.id), hostID)
}

func (s *Service) reconcileOrphan(ctx context.Context, work *controller.Work, hostID string) (time.Duration, error) {
	record, err := s.records.Get(ctx, hostID)
	if err != nil || record.Revision == 0 {
		return 0, err
	}
	run := record.Value
	// The commit checks the lease again, since the mirror may lag.
	conditions := []store.TxnOp{work.Term.Fence(), s.leases.Expired(run.ID)}
	switch s.judge(summarize(run)) {
	case deleteRun:
		_, err = s.store.Commit(ctx, append(slices.Concat(conditions, s.records.Delete(hostID)), s.commands.Delete(hostID))...)
		return 0, err
	case failRun:
		return 0, s.storeEnd(ctx, run.ended(Failed, interrupted, work.Clock.Now()), record, conditions...)
	default:
		return 0, nil
	}
}
