package api

import (
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
)

// Member is a node of the control plane or of etcd.
type Member struct {
	Name         string                 `json:"name"`
	ControlPlane bool                   `json:"controlPlane"`
	Etcd         bool                   `json:"etcd"`
	State        disruption.MemberState `json:"state"`
	Message      string                 `json:"message"`
}

func (a *API) listMembers(r request) (List[Member], error) {
	members, err := a.Query.Members(r.caller())
	if err != nil {
		return List[Member]{}, err
	}
	return pageOf(r, members, func(m disruption.MemberStatus) Member {
		return Member{m.Name, m.Roles.ControlPlane, m.Roles.Etcd, m.State, m.Name + " " + m.Describe() + "."}
	})
}

func (a *API) forgetMember(r request, body reasoned) (noContent, error) {
	return noContent{}, a.Disruptions.ForgetMember(r.ctx(), r.caller(), r.name(), body.Reason)
}

func (a *API) listMarks(r request) (List[maintenance.Marks], error) {
	marks, err := a.Query.Marks(r.caller())
	if err != nil {
		return List[maintenance.Marks]{}, err
	}
	return pageOf(r, marks, same)
}

func (a *API) clearMarks(r request, body reasoned) (noContent, error) {
	return noContent{}, a.Maintenances.ClearMarks(r.ctx(), r.caller(), r.id(), body.Reason)
}
