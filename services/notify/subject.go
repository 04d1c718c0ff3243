package notify

import "strings"

// Kind is what sort of thing a message is about.
type Kind string

// The kinds.
const (
	Drain       Kind = "drain"
	Maintenance Kind = "maintenance"
	Policy      Kind = "policy"
	Freeze      Kind = "freeze"
	Node        Kind = "node"
)

// Subject is what a message is about. ID is the name of a policy or a node, and State is as the API has it at the time.
type Subject struct {
	Kind  Kind   `json:"kind"`
	ID    string `json:"id"`
	State string `json:"state"`
}

// path is the page to which the message leads.
func (s Subject) path() string {
	switch s.Kind {
	case Freeze:
		return "/freezes"
	case Policy:
		return strings.TrimSuffix("/policies/"+s.ID, "/")
	default:
		return "/" + string(s.Kind) + "s/" + s.ID
	}
}
