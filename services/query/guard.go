package query

import (
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// Members lists the members of the control plane and of etcd, missing ones too.
func (s *Service) Members(_ access.Caller) ([]disruption.MemberStatus, error) {
	return s.from.Guard().MemberStatuses(), nil
}

// CordonWarnings are the guard's about cordoning some nodes together. Only a caller who may cordon gets any.
func (s *Service) CordonWarnings(caller access.Caller, nodes ...string) []rules.Finding {
	if s.policy.Check(caller, access.Operate) != nil {
		return nil
	}
	return s.from.Guard().Warnings(nodes...)
}

// AddCordonWarnings gives each row those of its node.
func (s *Service) AddCordonWarnings(caller access.Caller, rows []Row) {
	if s.policy.Check(caller, access.Operate) != nil {
		return
	}
	guard := s.from.Guard()
	for i := range rows {
		rows[i].CordonWarnings = guard.Warnings(rows[i].Name)
	}
}

// DownObjections are the guard's against taking a host down.
func (s *Service) DownObjections(_ access.Caller, host hosts.View) (disruption.Objections, error) {
	return s.from.Hosts.DownObjections(host), nil
}
