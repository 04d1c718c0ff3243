package api

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/handlers/params"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/autocordon"
	"github.com/nodeyard/nodeyard/services/query"
)

// AgentToken is shown once.
type AgentToken struct {
	Token string `json:"token"`
}

// Endpoint is a target group of Prometheus' HTTP service discovery.
type Endpoint struct {
	Targets []string   `json:"targets"`
	Labels  labels.Set `json:"labels"`
}

// Advice is a failing node, and what is done about it.
type Advice struct {
	Node   string                  `json:"node"`
	Reason string                  `json:"reason"`
	Stance autocordon.CordonStatus `json:"stance"`
}

func (a *API) issueToken(r request, _ noBody) (AgentToken, error) {
	token, err := a.Hosts.IssueToken(r.ctx(), r.caller(), r.name(), "")
	return AgentToken{token}, err
}

func (a *API) revokeToken(r request, _ noBody) (noContent, error) {
	return noContent{}, a.Hosts.RevokeToken(r.ctx(), r.caller(), r.name())
}

func (a *API) recordHeartbeat(r request, report agentReport) (noContent, error) {
	return noContent{}, a.Hosts.RecordHeartbeat(r.ctx(), auth.Of(r).Host, report.Beat)
}

func (a *API) listEndpoints(r request) ([]Endpoint, error) {
	found, err := a.Query.Endpoints(r.caller(), params.Query[hosts.Query](r))
	return each(found, func(e query.Endpoint) Endpoint {
		return Endpoint{Targets: []string{e.Address}, Labels: labels.Set{"host": e.Host, "check": e.Check}}
	}), err
}

func (a *API) listAdvice(r request) (List[Advice], error) {
	return pageOf(r, a.Query.Advice(r.caller()), func(advice autocordon.Advice) Advice {
		return Advice{Node: advice.Node, Reason: advice.Reason, Stance: advice.Status}
	})
}
