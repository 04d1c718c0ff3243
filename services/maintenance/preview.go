package maintenance

import (
	"context"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/maintenance/alerts"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// Preview is what a maintenance would do. Each step is planned against the cluster as it is now.
type Preview struct {
	// Maintenance is the record that would be stored, with what it would wait for at first.
	*Maintenance
	Steps    []*plan.Plan
	Forecast Forecast
	// Down are the nodes that already count against the limit.
	Down []string
	// Complying are the nodes that have what is expected. They have no step.
	Complying []string
	// Alerts names those that would hold it now, and that the request can accept in ignoreAlerts.
	Alerts []string
}

// Preview changes nothing. It stops early with the error of ctx.
func (s *Service) Preview(ctx context.Context, request Request) (*Preview, error) {
	now := s.config.Clock.Now().UTC()
	m, nodes, err := s.resolve(request, now)
	if err != nil {
		return nil, err
	}
	if err := s.checkMayReplace(ctx, m); err != nil {
		return nil, err
	}
	policy, _ := request.drainPolicy() // The request has been resolved.
	survey := s.surveyFor(ctx, m)
	if err := refusalOf(survey); err != nil {
		return nil, err
	}
	freezes := m.freezesAt(s.freezes.All().Despite(request.DespiteFreeze), later(now, m.Wait.Until))
	if len(freezes.OfCluster()) > 0 && len(nodes) > 0 {
		m.Wait = waitForFreeze(freezes)
		m.Wait.Since = now
	}
	preview := &Preview{Maintenance: m, Forecast: s.Forecast(m), Down: s.Down(m), Complying: m.names(Complied)}
	if preview.Steps = s.planEach(ctx, nodes, policy); ctx.Err() != nil {
		return nil, ctx.Err()
	}
	for _, step := range preview.Steps {
		freezes.Over(s.model, policy, step.Nodes[0].Pods...).AddTo(step, rules.Delay)
	}
	preview.foreseeBlockedPlans()
	if m.AlertGate && len(nodes) > 0 {
		preview.foreseeAlerts(s.model, survey)
	}
	return preview, nil
}

// foreseeBlockedPlans leaves out those that lack only consent, which the request is refused for.
func (p *Preview) foreseeBlockedPlans() {
	var blocked []string
	for _, step := range p.Steps {
		if step.Verdict == plan.Blocked && !step.NeedsOnlyConsent {
			blocked = append(blocked, step.Nodes[0].Name)
		}
	}
	if len(blocked) > 0 {
		p.Forecast.needs(naming(msgPlansBlocked, blocked))
	}
}

func (p *Preview) foreseeAlerts(model *cluster.Model, survey poll[alerts.Survey]) {
	objection := p.objectionOfAlerts(model, survey)
	if objection.IsZero() {
		return
	}
	p.Alerts = namesOf(p.holdingAlerts(model, survey))
	need := phrase.Join(msgAlertsWouldHold, objection)
	if p.Wait.Code == "" {
		p.Wait, need = Wait{Code: WaitAlerts, Message: phrase.Join(msgTakesNoNode, objection), Since: p.Started}, msgAlertsWouldHold
	}
	if objection != msgWarmingUp {
		p.Forecast.needs(need)
	}
}

// HideAlertNames is for a reader who sees only some namespaces, since an alert can name any tenant.
func (p *Preview) HideAlertNames() {
	p.Alerts, p.Wait.Message = nil, p.Wait.Message.Public()
	for i, need := range p.Forecast.NeedsPerson {
		p.Forecast.NeedsPerson[i] = need.Public()
	}
}

// planEach plans each node by itself. Once ctx has ended, its answer is unfinished.
func (s *Service) planEach(ctx context.Context, nodes []*cluster.Node, policy rules.Policy) (steps []*plan.Plan) {
	planner := plan.NewPlannerContext(ctx, s.model)
	for _, node := range nodes {
		if current := planner.Node(node.Name); current != nil && ctx.Err() == nil {
			steps = append(steps, planner.Check(current, policy))
		}
	}
	return steps
}
