package maintenance

import (
	"context"
	"errors"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/maintenance/alerts"
)

// Prometheus is asked whether it knows any of this many nodes.
const nodesAskedAbout = 50

// surveyFor asks Prometheus before a maintenance starts. It is zero without the alert gate.
func (s *Service) surveyFor(ctx context.Context, m *Maintenance) poll[alerts.Survey] {
	if !m.AlertGate {
		return poll[alerts.Survey]{}
	}
	survey, err := s.surveys.Get(ctx, struct{}{}, func(ctx context.Context) (poll[alerts.Survey], error) {
		survey := poll[alerts.Survey]{asked: s.config.Clock.Now()}
		if survey.value, survey.err = s.config.Alerts.Survey(ctx); survey.err == nil {
			names := lo.Map(lo.Samples(s.model.Nodes(), nodesAskedAbout), func(node *cluster.Node, _ int) string { return node.Name })
			survey.err = s.config.Alerts.CheckWatches(ctx, names)
		}
		return survey, nil
	})
	if err != nil {
		return poll[alerts.Survey]{err: err}
	}
	return survey
}

// refusalOf is for a Prometheus that can't vouch for the cluster. One that doesn't answer now may well answer in the night.
func refusalOf(survey poll[alerts.Survey]) error {
	if errors.Is(survey.err, alerts.ErrNoRules) || errors.Is(survey.err, alerts.ErrOtherCluster) {
		return invalid("Prometheus can't vouch for this cluster, since %s. Put that right, or turn the alert gate off: untick it in the form, or send alertGate: false.", survey.err)
	}
	return nil
}
