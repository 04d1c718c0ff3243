package drain

import (
	"context"

	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/store"
)

// Migrate gives each drain that format 1 or 2 left running the consent that its options meant then.
func Migrate(ctx context.Context, scope *store.Scope) error {
	return store.Migration[Drain, Pod, Drain]{
		Journal:  journalName,
		Items:    func(d *Drain) *[]Pod { return &d.Pods },
		UnderWay: func(d *Drain) bool { return d.State == Running },
		Upgrade:  func(old Drain) (Drain, []store.TxnOp) { return upgraded(old), nil },
	}.Run(ctx, scope)
}

func upgraded(d Drain) Drain {
	forcedAnyPodOut := d.Options.ForceOutFor == nil && d.Options.GracePeriodSeconds != nil && *d.Options.GracePeriodSeconds == 0
	d.Options, d.Consent = rules.UpgradeOptions(d.Options)
	if d.TimeoutPaused() {
		d.TimeoutPausedSince = d.WindowClosedSince
		if d.Options.TimeoutSeconds == nil {
			d.TimeoutPausedSince = d.WaitingSince
		}
	}
	// Once it had started, such a drain asked about none of these.
	for _, loss := range []rules.Loss{rules.LossWork, rules.LossNotMadeAgain, rules.LossPending} {
		d.Consent = d.Consent.With(loss, rules.AnyPod)
	}
	if forcedAnyPodOut {
		d.Consent = d.Consent.With(rules.LossForcedOut, rules.AnyPod)
	}
	return d
}
