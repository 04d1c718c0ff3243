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

// CordonWarnings are about cordoning some nodes together: the guard's, and then what may take each node away. Only a caller who may cordon gets any.
func (s *Service) CordonWarnings(caller access.Caller, keepNode bool, nodes ...string) []rules.Finding {
	if s.policy.Check(caller, access.Operate) != nil {
		return nil
	}
	return s.cordonWarnings(s.from.Guard(), keepNode, nodes...)
}

// AddCordonWarnings gives each row those of its node.
func (s *Service) AddCordonWarnings(caller access.Caller, rows []Row) {
	if s.policy.Check(caller, access.Operate) != nil {
		return
	}
	guard := s.from.Guard()
	for i := range rows {
		rows[i].CordonWarnings = s.cordonWarnings(guard, false, rows[i].Name)
	}
}

func (s *Service) cordonWarnings(guard disruption.Guard, keepNode bool, nodes ...string) []rules.Finding {
	warnings := guard.Warnings(false, nodes...)
	for _, name := range nodes {
		node := s.from.Model.Node(name)
		if node == nil {
			continue
		}
		if finding, found := rules.CheckAutoscaler(s.from.Model, node, keepNode); found && finding.Severity == rules.Warning {
			warnings = append(warnings, finding)
		}
	}
	return warnings
}

// DownObjections are the guard's against taking a host down.
func (s *Service) DownObjections(_ access.Caller, host hosts.View) (disruption.Objections, error) {
	return s.from.Hosts.DownObjections(host), nil
}
