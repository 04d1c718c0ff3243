package disruption

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/window"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/store"
)

// Reservation is what a maintenance, a host down or an automatic cordon has of the cluster.
type Reservation struct {
	Holder cluster.Holder `json:"holder"`
	// Nodes are those whose turn it is. Only the holder's own drains run on them.
	Nodes []string `json:"nodes"`
	// Out are the nodes that the guard has let it take, whether or not they are cordoned yet.
	// Recovering ones take pods again, but don't yet count as members that are back.
	Out        []string `json:"out,omitempty"`
	Recovering []string `json:"recovering,omitempty"`
	// Restored is set while the holder is from a backup, and has not been resumed.
	Restored bool `json:"restored,omitempty"`
	// Paused is set while a person has paused the holder, whose drains then evict nothing.
	Paused bool `json:"paused,omitempty"`
	// Until, if set, is when the holder's drains stop unless it renews the reservation.
	Until time.Time `json:"until,omitzero"`
	// Window, if set, is when the holder may disturb pods.
	Window window.Window `json:"window,omitzero"`
	// WaitsForNewNodes is what the holder tells the guard.
	WaitsForNewNodes bool `json:"waitsForNewNodes,omitempty"`
}

// Equal reports whether two reservations say the same.
func (r Reservation) Equal(other Reservation) bool {
	r.Until, other.Until = r.Until.UTC(), other.Until.UTC()
	return reflect.DeepEqual(r, other)
}

func reservationsIn(scope *store.Scope) store.Collection[Reservation] {
	return store.NewCollection[Reservation](scope, "reservations", 1)
}

func reservationKey(holder cluster.Holder) string { return string(holder.Kind) + "/" + holder.ID }

// Reserve checks that the nodes are free and that the holder may ever take them, and returns the operations
// that store the reservation. Their commit conflicts if a drain or another reservation was faster.
func (s *Service) Reserve(r Reservation) ([]store.TxnOp, error) {
	ops := append(s.noWorkChanged(), s.Renew(r))
	if err := s.CheckFree(r.Holder, r.Nodes...); err != nil {
		return nil, err
	}
	return ops, s.CheckNoneIsLast(Request{Holder: r.Holder, WaitsForNewNodes: r.WaitsForNewNodes}, r.Nodes...)
}

// CheckFree refuses nodes that a drain or another holder has now.
func (s *Service) CheckFree(own cluster.Holder, nodes ...string) error {
	for _, node := range nodes {
		if _, locked := s.LockOf(node); locked {
			return ErrDrainRunning(node)
		}
	}
	return s.checkUnreserved(own, nodes...)
}

// CheckNoneIsLast makes the request for each of the nodes, and refuses the last schedulable one.
func (s *Service) CheckNoneIsLast(request Request, nodes ...string) error {
	guard := s.Guard()
	for _, request.Node = range nodes {
		if objections := guard.Check(request); objections.LastSchedulable {
			return objections.Err()
		}
	}
	return nil
}

// noWorkChanged returns the operations that require every reservation and lock to be as this replica shows it now.
func (s *Service) noWorkChanged() []store.TxnOp {
	return []store.TxnOp{
		s.reservations.NoneWrittenAfter(s.reservationMirror.Revision()),
		s.locks.NoneWrittenAfter(s.lockMirror.Revision()),
	}
}

// Renew is the operation that rewrites a reservation. It gains a node only together with Admit. With none left it ends.
func (s *Service) Renew(r Reservation) store.TxnOp { return RenewIn(s.store, r) }

// RenewIn is Renew for a migration, which runs before the service is made.
func RenewIn(scope *store.Scope, r Reservation) store.TxnOp {
	if len(r.Nodes) == 0 && len(r.Out) == 0 {
		return reservationsIn(scope).Delete(reservationKey(r.Holder))
	}
	return reservationsIn(scope).Put(reservationKey(r.Holder), r)
}

// Release is the operation that ends a holder's reservation.
func (s *Service) Release(holder cluster.Holder) store.TxnOp {
	return s.reservations.Delete(reservationKey(holder))
}

// Holders lists the holders of a kind that have a reservation.
func (s *Service) Holders(kind cluster.HoldKind) (holders []cluster.Holder) {
	for _, r := range s.reservationMirror.Select(func(r Reservation) bool { return r.Holder.Kind == kind }) {
		holders = append(holders, r.Holder)
	}
	return holders
}

// HasReservation reports whether a holder has one.
func (s *Service) HasReservation(holder cluster.Holder) bool {
	_, found := s.reservationMirror.Get(reservationKey(holder))
	return found
}

// WaitForReservation waits briefly until this replica shows the reservation that a commit has written or ended.
func (s *Service) WaitForReservation(ctx context.Context, revision int64) {
	s.reservationMirror.WaitFor(ctx, revision)
}

// Expired reports whether a holder has failed to renew its reservation in time.
func (s *Service) Expired(holder cluster.Holder, now time.Time) bool {
	reservation, _ := s.reservationMirror.Get(reservationKey(holder))
	return !reservation.Until.IsZero() && now.After(reservation.Until)
}

// IsPaused reports whether a person has paused a holder.
func (s *Service) IsPaused(holder cluster.Holder) bool {
	reservation, _ := s.reservationMirror.Get(reservationKey(holder))
	return reservation.Paused
}

// WindowClosed reports whether a holder has a window, and that is closed.
func (s *Service) WindowClosed(holder cluster.Holder, now time.Time) bool {
	reservation, _ := s.reservationMirror.Get(reservationKey(holder))
	weekly, err := reservation.Window.Check()
	return err == nil && !weekly.IsOpen(now)
}

func (s *Service) checkUnreserved(own cluster.Holder, nodes ...string) error {
	reservations := s.reservationMirror.All()
	for _, node := range nodes {
		for _, r := range reservations {
			if r.Holder != own && slices.Contains(r.Nodes, node) {
				return fault.New(fault.Conflict, "node-reserved", "%s belongs to %s for now. Wait until that is done with the node, or cancel it first.", node, r.Holder)
			}
		}
	}
	return nil
}
