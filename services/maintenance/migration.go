package maintenance

import (
	"context"
	"time"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/store"
)

// oldMaintenance is a record of format 1 or 2.
type oldMaintenance struct {
	Maintenance
	Nodes []oldNode `json:"nodes"`
}

func migration(upgrade func(oldMaintenance) (Maintenance, []store.TxnOp)) store.Migration[oldMaintenance, oldNode, Maintenance] {
	return store.Migration[oldMaintenance, oldNode, Maintenance]{
		Journal:  journalName,
		Items:    func(m *oldMaintenance) *[]oldNode { return &m.Nodes },
		UnderWay: func(m *oldMaintenance) bool { return !m.Over() },
		Upgrade:  upgrade,
	}
}

// Migrate gives each maintenance that format 1 or 2 left under way the consent that its options meant then.
// It also rewrites the reservation, in which format 1 did not say which nodes are out.
func Migrate(ctx context.Context, scope *store.Scope, interruption time.Duration) error {
	return migration(func(old oldMaintenance) (Maintenance, []store.TxnOp) {
		m := old.upgraded()
		return m, []store.TxnOp{disruption.RenewIn(scope, m.reservation(interruption))}
	}).Run(ctx, scope)
}

// ControlPlaneSizes has, for each member of the control plane in a maintenance of format 1, how many members there were at its start. Call it before Migrate.
func ControlPlaneSizes(ctx context.Context, scope *store.Scope) (map[string]int, error) {
	sizes := map[string]int{}
	err := migration(nil).EachOld(ctx, scope, func(entry store.Entry[oldMaintenance]) error {
		for _, n := range entry.Value.Nodes {
			if n.ControlPlaneSize > 0 && !n.Excused {
				sizes[n.Name] = n.ControlPlaneSize
			}
		}
		return nil
	})
	return sizes, err
}

func (old oldMaintenance) upgraded() Maintenance {
	m := old.Maintenance
	m.Outcome = phrase.Message{} // Its status is now derived.
	m.Options, m.Consent = rules.UpgradeOptions(old.Options)
	for _, stored := range old.Nodes {
		n := stored.upgraded()
		if stored.Forced {
			n.Consent = stored.consentToGoAhead(old.Options)
		}
		// The start is past, whether or not the chat was told of it.
		if m.Announced == "" && n.Drain != "" {
			m.Announced = announcedStarted
		}
		m.Nodes = append(m.Nodes, n)
	}
	return m
}

func (n oldNode) consentToGoAhead(options rules.Options) (consent rules.Consent) {
	for _, loss := range []rules.Loss{rules.LossNotMadeAgain, rules.LossPending, rules.LossHeldByBudget, rules.LossComesBack} {
		consent = consent.With(loss, rules.AnyPod)
	}
	if options.Force {
		consent = consent.With(rules.LossUnmanaged, n.Unconsented...)
	}
	if options.DeleteEmptyDirData {
		consent = consent.With(rules.LossEmptyDir, n.Unconsented...)
	}
	return consent.With(rules.LossProtection, n.Unconsented...)
}
