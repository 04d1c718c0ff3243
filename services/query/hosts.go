package query

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/autocordon"
)

// Hosts lists the matching hosts by name.
func (s *Service) Hosts(caller access.Caller, q hosts.Query) ([]hosts.View, error) {
	list, err := s.from.Hosts.List(q)
	return narrowEach(caller, list), err
}

// Host returns one host.
func (s *Service) Host(caller access.Caller, name string) (hosts.View, error) {
	host, err := s.from.Hosts.Get(name)
	if err != nil {
		return hosts.View{}, err
	}
	return narrow(caller, host), nil
}

// HostReport is a host with the advice on its Node.
type HostReport struct {
	hosts.View
	Advice []autocordon.Advice
	// Drain is the drain of the host's latest down, or nil.
	Drain *drain.Summary
}

// HostReport returns one host.
func (s *Service) HostReport(ctx context.Context, caller access.Caller, name string) (HostReport, error) {
	host, err := s.Host(caller, name)
	if err != nil {
		return HostReport{}, err
	}
	report := HostReport{View: host}
	if id := host.Transition.Drain; id != "" {
		drains, err := s.summariesOrRecent(ctx, caller, []string{id})
		if err != nil {
			return HostReport{}, err
		}
		if len(drains) > 0 {
			report.Drain = drains[0]
		}
	}
	if host.Node != nil {
		report.Advice = s.adviceOn(host.Node.Name)
	}
	return report, nil
}

// CountNodesWithoutHost counts the Nodes that could be adopted.
func (s *Service) CountNodesWithoutHost(access.Caller) int { return len(s.from.Hosts.Orphans()) }

// Endpoint is the address that a host's passing check publishes.
type Endpoint struct{ Host, Check, Address string }

// Endpoints lists the endpoints of the matching hosts that are running.
func (s *Service) Endpoints(caller access.Caller, q hosts.Query) ([]Endpoint, error) {
	q.Status = string(hosts.Running)
	running, err := s.Hosts(caller, q)
	if err != nil {
		return nil, err
	}
	var endpoints []Endpoint
	for _, host := range running {
		for _, check := range host.Checks() {
			if check.Endpoint != "" && check.Status == corev1.ConditionTrue {
				endpoints = append(endpoints, Endpoint{Host: host.Name, Check: check.Name, Address: check.Endpoint})
			}
		}
	}
	return endpoints, nil
}

// Advice lists the nodes that fail a check.
func (s *Service) Advice(_ access.Caller) []autocordon.Advice {
	return s.adviceWhere(func(string) bool { return true })
}

func (s *Service) adviceOn(node string) []autocordon.Advice {
	return s.adviceWhere(func(name string) bool { return name == node })
}

func (s *Service) adviceWhere(keep func(node string) bool) []autocordon.Advice {
	var kept []autocordon.Advice
	for _, advice := range s.from.Health.Advice() {
		if keep(advice.Node) {
			kept = append(kept, advice)
		}
	}
	return kept
}
