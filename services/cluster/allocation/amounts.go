// Package allocation is the arithmetic of requests, limits and percentages.
// It counts as the scheduler does, and performs no I/O.
package allocation

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Amounts is an immutable quantity of each resource: CPU in millicores, all
// else in base units. A resource that is not set reads as 0.
type Amounts struct {
	CPU    int64
	Memory int64
	other  []amount // sorted by name
}

type amount struct {
	name  corev1.ResourceName
	value int64
}

func byName(a amount, name corev1.ResourceName) int { return cmp.Compare(a.name, name) }

// FromList converts Kubernetes' quantities, rounding up as the scheduler does.
func FromList(list corev1.ResourceList) Amounts {
	var a Amounts
	for name, quantity := range list {
		switch name {
		case corev1.ResourceCPU:
			a.CPU = scaled(quantity, resource.Milli)
		case corev1.ResourceMemory:
			a.Memory = scaled(quantity, 0)
		default:
			a.other = append(a.other, amount{Intern(name), scaled(quantity, 0)})
		}
	}
	slices.SortFunc(a.other, func(x, y amount) int { return byName(x, y.name) })
	return a
}

// scaled saturates, because the API server accepts quantities such as 1e30.
func scaled(q resource.Quantity, scale resource.Scale) int64 {
	if q.AsApproximateFloat64()*math.Pow10(-int(scale)) >= math.MaxInt64 {
		return math.MaxInt64
	}
	return q.ScaledValue(scale)
}

// Get returns the amount of one resource.
func (a Amounts) Get(name corev1.ResourceName) int64 {
	switch name {
	case corev1.ResourceCPU:
		return a.CPU
	case corev1.ResourceMemory:
		return a.Memory
	}
	if i, found := slices.BinarySearchFunc(a.other, name, byName); found {
		return a.other[i].value
	}
	return 0
}

// All yields CPU, memory, and then the other resources by name.
func (a Amounts) All() iter.Seq2[corev1.ResourceName, int64] {
	return func(yield func(corev1.ResourceName, int64) bool) {
		if !yield(corev1.ResourceCPU, a.CPU) || !yield(corev1.ResourceMemory, a.Memory) {
			return
		}
		for _, o := range a.other {
			if !yield(o.name, o.value) {
				return
			}
		}
	}
}

// Plus adds b to a.
func (a Amounts) Plus(b Amounts) Amounts { return a.combine(b, add) }

// Accumulate adds b in place, for a sum that began as zero and that nobody else holds yet.
func (a *Amounts) Accumulate(b Amounts) {
	if len(b.other) > 0 && !slices.EqualFunc(a.other, b.other, func(x, y amount) bool { return x.name == y.name }) {
		*a = a.Plus(b)
		return
	}
	a.CPU, a.Memory = add(a.CPU, b.CPU), add(a.Memory, b.Memory)
	for i, o := range b.other {
		a.other[i].value = add(a.other[i].value, o.value)
	}
}

// Minus takes b from a, stopping at 0.
func (a Amounts) Minus(b Amounts) Amounts {
	return a.combine(b, func(x, y int64) int64 { return max(x-y, 0) })
}

// Without leaves out a resource other than CPU and memory.
func (a Amounts) Without(name corev1.ResourceName) Amounts {
	a.other = slices.DeleteFunc(slices.Clone(a.other), func(o amount) bool { return o.name == name })
	return a
}

// Max takes the larger amount of each resource.
func (a Amounts) Max(b Amounts) Amounts {
	return a.combine(b, func(x, y int64) int64 { return max(x, y) })
}

// Min takes the smaller amount of each resource.
func (a Amounts) Min(b Amounts) Amounts {
	return a.combine(b, func(x, y int64) int64 { return min(x, y) })
}

// Equal reports whether every resource has the same amount.
func (a Amounts) Equal(b Amounts) bool { return a.covers(b) && b.covers(a) }

func (a Amounts) covers(b Amounts) bool {
	for name, value := range b.All() {
		if a.Get(name) < value {
			return false
		}
	}
	return true
}

func (a Amounts) combine(b Amounts, op func(x, y int64) int64) Amounts {
	out := Amounts{CPU: op(a.CPU, b.CPU), Memory: op(a.Memory, b.Memory)}
	if len(a.other)+len(b.other) == 0 {
		return out
	}
	out.other = make([]amount, len(a.other), max(len(a.other), len(b.other)))
	for i, o := range a.other {
		out.other[i] = amount{o.name, op(o.value, b.Get(o.name))}
	}
	for _, o := range b.other {
		if i, found := slices.BinarySearchFunc(out.other, o.name, byName); !found {
			out.other = slices.Insert(out.other, i, amount{o.name, op(0, o.value)})
		}
	}
	return out
}

func add(x, y int64) int64 {
	if x > math.MaxInt64-y {
		return math.MaxInt64
	}
	return x + y
}

const maxInterned = 5000

var (
	interned      sync.Map
	internedCount atomic.Int64
)

// Intern returns the one copy of a name that many objects repeat. Equal pointers make comparisons fast.
// Only the first few thousand names are kept.
func Intern[T ~string](text T) T {
	if known, found := interned.Load(string(text)); found {
		return T(known.(string))
	}
	if internedCount.Add(1) < maxInterned {
		interned.Store(string(text), string(text))
	}
	return text
}
