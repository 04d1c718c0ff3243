package freeze

import (
	"context"
	"fmt"
	"time"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

// Controller tells the chat when a freeze begins or ends by its dates, and removes old ones. It is for the elected replica.
// No freeze depends on it: each is in force by the clock.
func (s *Service) Controller() controller.Controller {
	return controller.Controller{
		Name: "freeze", Resync: time.Second, NewReconciler: controller.Stateless(s.reconcile),
		Keys: func() (ids []string) {
			now := s.deps.Clock.Now()
			for _, f := range s.All() {
				if f.Announced != f.PhaseAt(now) || f.isExpired(now) {
					ids = append(ids, f.ID)
				}
			}
			return ids
		},
	}
}

func (f Freeze) isExpired(now time.Time) bool {
	return f.Announced == Ended && now.Sub(f.Until) > allowancePeriod
}

func (s *Service) reconcile(ctx context.Context, work *controller.Work, id string) (time.Duration, error) {
	record, err := s.records.Get(ctx, id)
	f, now := record.Value, work.Clock.Now()
	switch {
	case err != nil || record.Revision == 0:
	case f.isExpired(now):
		_, err = s.deps.Store.Commit(ctx, work.Term.Fence(), s.records.Delete(id))
	case f.Announced != f.PhaseAt(now):
		f.Announced = f.PhaseAt(now)
		err = s.save(ctx, f, f.announcement(), work.Term.Fence(), s.records.Unchanged(id, record.Revision))
	}
	return 0, err
}

// announcement tells of the phase in Announced.
func (f Freeze) announcement() string {
	subject, reason := "the cluster", phrase.Sentence(f.Reason)
	if f.Namespace != "" {
		subject = "namespace " + f.Namespace
	}
	until := "until an admin lifts it"
	if !f.Until.IsZero() {
		until = "until " + phrase.FormatTime(f.Until)
	}
	switch {
	case f.Announced == Scheduled:
		return fmt.Sprintf("%s has scheduled a freeze of %s, from %s %s. The reason: %s", f.By, subject, phrase.FormatTime(f.From), until, reason)
	case f.Announced == InForce:
		return fmt.Sprintf("%s has frozen %s, %s. The reason: %s", f.By, subject, until, reason)
	case f.From.Equal(f.Until):
		return fmt.Sprintf("The freeze of %s (%s) is called off.", subject, f.Reason)
	}
	return fmt.Sprintf("The freeze of %s (%s) has ended. Unless another holds, maintenances go on, and a person's drain waits for Resume.", subject, f.Reason)
}
