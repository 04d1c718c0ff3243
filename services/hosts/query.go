package hosts

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/hosts/heartbeat"
	"github.com/nodeyard/nodeyard/services/hosts/inventory"
)

// Query selects hosts. Text is words from names and addresses, or a label selector.
type Query struct {
	Text          string `schema:"q"`
	LabelSelector string `schema:"labelSelector"`
	Status        string `schema:"status"`
	Role          string `schema:"role"`
}

// Get returns one host.
func (s *Service) Get(name string) (View, error) {
	snap := s.snapshot()
	if h := snap.host(name); h != nil {
		return s.view(snap, h), nil
	}
	return View{}, noSuchHost(name)
}

// NameOf returns the name of a Node's host, or "".
func (s *Service) NameOf(node *cluster.Node) string {
	snap := s.snapshot()
	if snap.host(node.Name) != nil {
		return node.Name
	}
	names := s.nodesByAddress()
	for _, h := range snap.hosts {
		if names[h.InternalIP] == node.Name && s.model.Node(h.Name) == nil {
			return h.Name
		}
	}
	return ""
}

// List returns the matching hosts by name.
func (s *Service) List(q Query) (found []View, err error) {
	if cluster.LooksLikeSelector(q.Text) {
		q.LabelSelector, q.Text = strings.Trim(q.LabelSelector+","+q.Text, ", "), ""
	}
	selector, err := cluster.ParseSelector("label selector", q.LabelSelector)
	if err = cmp.Or(err, fault.CheckLength("search", q.Text, cluster.MaxSelectorLength),
		fault.CheckChoice("status", Status(q.Status), Statuses), fault.CheckChoice("role", inventory.Role(q.Role), inventory.Roles)); err != nil {
		return nil, err
	}
	snap, words := s.snapshot(), strings.Fields(strings.ToLower(q.Text))
	for _, h := range snap.hosts {
		if q.Role != "" && !h.Has(inventory.Role(q.Role)) || slices.ContainsFunc(words, func(word string) bool { return !h.mentions(word) }) {
			continue
		}
		if v := s.view(snap, h); (q.Status == "" || v.Status() == Status(q.Status)) && (selector.Empty() || selector.Matches(v.AllLabels())) {
			found = append(found, v)
		}
	}
	return found, nil
}

// mentions takes a whole address for itself alone, and not for the start of a longer one.
func (h *Host) mentions(word string) bool {
	if address, err := netip.ParseAddr(word); err == nil {
		return h.Name == word || slices.Contains(h.Addresses(), address.Unmap().String())
	}
	for _, value := range h.Labels {
		if strings.Contains(strings.ToLower(value), word) {
			return true
		}
	}
	hasRole := slices.ContainsFunc(h.Roles, func(role inventory.Role) bool { return strings.Contains(string(role), word) })
	return hasRole || strings.Contains(h.Name, word) || strings.Contains(h.InternalIP, word) || strings.Contains(h.ExternalIP, word)
}

// Failing returns the hosts whose agents report a failed check.
func (s *Service) Failing() (found []View) {
	snap := s.snapshot()
	for _, report := range s.reportMirror.Select(func(r *Report) bool {
		return slices.ContainsFunc(r.Checks, func(c heartbeat.Check) bool { return c.Status == corev1.ConditionFalse })
	}) {
		if h := snap.host(report.Host); h != nil {
			found = append(found, s.view(snap, h))
		}
	}
	return found
}
