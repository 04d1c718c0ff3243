package maintenance

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/window"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/store"
)

// Edit changes a maintenance that has not ended. What it leaves out stays as it is.
type Edit struct {
	Window         Clearable[window.Window] `json:"window"`
	NotBefore      Clearable[string]        `json:"notBefore"`
	MaxUnavailable *intstr.IntOrString      `json:"maxUnavailable"`
	Reason         *string                  `json:"reason"`
	// Nodes take the place of those that have not been taken. The others stay, named or not.
	Nodes []string `json:"nodes"`
	// Options may only give consent, for the nodes that are added.
	Options rules.Options `json:"options"`
}

// Clearable is a field of an edit that null clears.
type Clearable[T any] struct {
	Given bool
	// Value is nil to clear the field.
	Value *T
}

// UnmarshalJSON refuses unknown fields, as the body around it does.
func (c *Clearable[T]) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	c.Given = true
	return decoder.Decode(&c.Value)
}

// change describes the edit for the audit log.
func (e Edit) change(id string) audit.Change {
	var parts []string
	if e.Window.Given {
		parts = append(parts, "window "+lo.Ternary(e.Window.Value == nil, "none", lo.FromPtr(e.Window.Value).String()))
	}
	if e.NotBefore.Given {
		parts = append(parts, "earliest start "+cmp.Or(lo.FromPtr(e.NotBefore.Value), "none"))
	}
	if e.MaxUnavailable != nil {
		parts = append(parts, "nodes out at a time "+e.MaxUnavailable.String())
	}
	if e.Nodes != nil {
		parts = append(parts, "nodes "+phrase.List(e.Nodes, ", "))
	}
	parts = append(parts, e.Options.InWords()...)
	return audit.Change{Action: "maintenance-edit", Target: target(id), Reason: lo.FromPtr(e.Reason), Detail: strings.Join(parts, "; ")}
}

// TakesEdits is false for a policy's maintenance, whose window and nodes are the policy's to choose.
func (m *Maintenance) TakesEdits() bool { return !m.Over() && m.CancelledBy == "" && !m.isByPolicy() }

// IsUntouched reports whether an edit may take the node out of the maintenance.
func (n *Node) IsUntouched() bool { return n.Phase == Queued && n.Taken.IsZero() && !n.Holding }

// edited also returns the nodes that the edit adds, and that need the work.
func (s *Service) edited(m Maintenance, edit Edit, now time.Time) (_ *Maintenance, added []*cluster.Node, err error) {
	switch {
	case m.isByPolicy():
		return nil, nil, fault.New(fault.Conflict, "maintenance-state", "Policy %s has started maintenance %s. Edit the policy, or skip a node.", m.Policy.Name, m.ID)
	case !m.TakesEdits():
		return nil, nil, fault.New(fault.Conflict, "maintenance-state", "Maintenance %s has ended or is being cancelled.", m.ID)
	case edit.Options.String() != edit.Options.OnlyConsent().String() || len(edit.Options.ForceOutFor) > 0:
		return nil, nil, invalid("An edit takes only the options that give a maintenance consent.")
	}
	m.Reason = ptr.Deref(edit.Reason, m.Reason)
	if err := s.reschedule(&m, edit, now); err != nil {
		return nil, nil, err
	}
	if edit.Nodes != nil {
		if added, err = s.replaceUntouched(&m, edit.Nodes, now); err != nil {
			return nil, nil, err
		}
	}
	if edit.MaxUnavailable != nil {
		if m.Limit, err = limitOf(edit.MaxUnavailable, len(m.Nodes)); err != nil {
			return nil, nil, err
		}
	}
	m.Wait = Wait{}
	if err := m.setFirstWait(s.config, lo.Compact(lo.Map(m.Planned(), func(name string, _ int) *cluster.Node { return s.model.Node(name) })), now); err != nil {
		return nil, nil, err
	}
	m.deriveState()
	return &m, added, m.checkSystems(s.model, added)
}

// reschedule has the chat told of a new time.
func (s *Service) reschedule(m *Maintenance, edit Edit, now time.Time) error {
	before := *m
	if edit.Window.Given {
		if err := m.setWindow(edit.Window.Value); err != nil {
			return err
		}
	}
	if edit.NotBefore.Given {
		if err := m.setNotBefore(lo.FromPtr(edit.NotBefore.Value), now, s.config.Interruption); err != nil {
			return err
		}
	}
	if m.Window.String() != before.Window.String() || !m.NotBefore.Equal(before.NotBefore) {
		m.Announced = ""
	}
	return nil
}

// replaceUntouched keeps what is known of a node that stays, such as a person's consent for it.
func (s *Service) replaceUntouched(m *Maintenance, names []string, now time.Time) (added []*cluster.Node, err error) {
	before := *m
	m.Nodes = lo.Reject(m.Nodes, func(n Node, _ int) bool { return n.IsUntouched() })
	var wanted []*cluster.Node
	if names = lo.Without(names, m.nodeNames().UnsortedList()...); len(names) > 0 || len(m.Nodes) == 0 {
		if wanted, err = s.selection(Request{Nodes: names}); err != nil {
			return nil, err
		}
	}
	if count := len(m.Nodes) + len(wanted); count > maxNodes {
		return nil, errTooManyNodes(count)
	}
	for _, node := range m.addNodes(wanted, now) {
		if earlier := before.node(node.Name); earlier != nil {
			*m.node(node.Name) = *earlier
		} else if !m.complies(node) {
			added = append(added, node)
		}
	}
	if !m.nodeNames().Equal(before.nodeNames()) {
		m.LabelSelector, m.Match = "", Match{}
	}
	return added, nil
}

// Edit takes what it takes to start the maintenance. If it returns a refusal, nothing has changed.
func (s *Service) Edit(ctx context.Context, caller access.Caller, id string, edit Edit) (*Maintenance, error) {
	needs := access.Operate
	if m, found := s.records.Digest(id); found {
		needs = m.Needs(Resume, nil)
	}
	err := s.operations.Do(ctx, caller, needs, edit.change(id), func(ctx context.Context) error {
		if err := s.checkRightsToCommand(ctx, caller, id, Resume); err != nil {
			return err
		}
		return store.Retry(ctx, func() error { return s.storeEdit(ctx, caller, id, edit) })
	})
	if err != nil {
		return nil, err
	}
	return s.Get(ctx, id)
}

func (s *Service) storeEdit(ctx context.Context, caller access.Caller, id string, edit Edit) error {
	record, err := s.read(ctx, id)
	if err != nil {
		return err
	}
	// This replica's copy, from which the permission was chosen, may have lacked a maintenance that had only just started.
	if err := s.operations.Policy.Check(caller, record.Value.Needs(Resume, nil)); err != nil {
		return err
	}
	m, added, err := s.edited(record.Value, edit, s.config.Clock.Now().UTC())
	if err != nil {
		return err
	}
	if len(added) > 0 {
		if err := s.admitAdded(ctx, caller, m, added, edit.Options); err != nil {
			return err
		}
	}
	return s.commit(ctx, s.put(record, m)...)
}

// admitAdded asks of new nodes what the start has asked of the first ones.
func (s *Service) admitAdded(ctx context.Context, caller access.Caller, m *Maintenance, added []*cluster.Node, given rules.Options) error {
	asked, err := given.Check()
	if err != nil {
		return err
	}
	if err := s.checkRightsAtStart(ctx, caller, m, added); err != nil {
		return err
	}
	if err := s.checkNodes(m, added); err != nil {
		return err
	}
	losses := s.lossesAtStart(ctx, m.drainPolicy(&Node{Consent: asked.Consent}, s.config.Clock.Now()), added)
	consent, err := s.drains.BindConsent(ctx, caller, "Adding these nodes", given, losses)
	m.Consent = m.Consent.Plus(consent)
	return err
}
