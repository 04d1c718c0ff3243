package api

import (
	"time"

	"github.com/nodeyard/nodeyard/services/nodes/freeze"
)

// Freeze stops Nodeyard's work in the cluster, or with a namespace on that one's pods. Until is null if it lasts until it is lifted.
type Freeze struct {
	ID        string     `json:"id"`
	Reason    string     `json:"reason"`
	From      time.Time  `json:"from"`
	Until     *time.Time `json:"until"`
	Namespace *string    `json:"namespace"`
	By        string     `json:"by"`
	InForce   bool       `json:"inForce"`
}

func freezeOf(f freeze.Freeze) Freeze {
	return Freeze{f.ID, f.Reason, f.From, timeOrNull(f.Until), orNull(f.Namespace), f.By, f.PhaseAt(time.Now()) == freeze.InForce}
}

func (a *API) listFreezes(r request) (List[Freeze], error) {
	return pageOf(r, a.Query.Freezes(r.caller()), freezeOf)
}

func (a *API) createFreeze(r request, body freeze.Request) (Freeze, error) {
	created, err := a.Freezes.Create(r.ctx(), r.caller(), body)
	return freezeOf(created), err
}

func (a *API) liftFreeze(r request, _ ignoredBody) (noContent, error) {
	return noContent{}, a.Freezes.Lift(r.ctx(), r.caller(), r.id())
}
