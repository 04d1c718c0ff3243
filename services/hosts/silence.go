package hosts

import (
	"context"
	"errors"
	"time"

	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

// SilenceController marks hosts whose agents have gone silent as lost. It changes nothing in the cluster, so a read-only server runs it too.
func (s *Service) SilenceController() controller.Controller {
	listeningSince := s.config.Clock.Now()
	keys := func() []string {
		// Agents could not report while no replica was there to hear them.
		if s.store.Down() {
			listeningSince = s.config.Clock.Now()
		}
		if s.config.Clock.Since(listeningSince) <= s.config.Timeout {
			return nil
		}
		return s.names(func(h *Host) bool { return View{Report: s.reportOf(h)}.Reporting() && !s.leases.Alive(h.ID) })
	}
	return controller.Controller{Name: "host silence", Keys: keys, Resync: time.Second, Workers: 1, NewReconciler: controller.Stateless(s.markLost)}
}

func (s *Service) markLost(ctx context.Context, work *controller.Work, name string) (time.Duration, error) {
	h := s.snapshot().host(name)
	if h == nil {
		return 0, nil
	}
	stored, err := s.reports.Get(ctx, h.ID)
	if err != nil || stored.Revision == 0 || stored.Value.Lost || stored.Value.Stopping {
		return 0, err
	}
	stored.Value.Lost, stored.Value.Changed = true, work.Clock.Now().UTC()
	_, err = s.store.Commit(ctx, s.leases.Expired(h.ID), s.reports.Unchanged(h.ID, stored.Revision), s.reports.Put(h.ID, stored.Value))
	if errors.Is(err, store.ErrConflict) {
		return 0, nil // The agent has reported meanwhile.
	}
	return 0, err
}
