// Package live tells open pages when to refresh. It batches changes into numbered editions, at most one a
// second. Whatever is rendered during an edition holds every change that it announced, so viewers can share a rendering.
package live

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/nodeyard/nodeyard/services/base/background"
)

const (
	// Interval is the least time between two editions.
	Interval = time.Second
	// Followers are notified after a random delay that grows with their number, so that they don't all refresh at once.
	jitterPerFollower = time.Millisecond
	maxJitter         = 700 * time.Millisecond
)

// Publisher numbers the editions.
type Publisher struct {
	sources []*background.Signal
	// prefix tells this process's editions from another replica's.
	prefix    string
	edition   atomic.Int64
	followers atomic.Int64
	published background.Signal
}

// NewPublisher returns a publisher of the sources' changes. Run starts it.
func NewPublisher(sources ...*background.Signal) *Publisher {
	return &Publisher{sources: sources, prefix: string(uuid.NewUUID())[:8] + "-"}
}

// Run publishes editions until ctx ends.
func (p *Publisher) Run(ctx context.Context) {
	for ctx.Err() == nil {
		// The channels are taken first, so that a change during the pause leads to another edition.
		wakeups := []reflect.SelectCase{receiveFrom(ctx.Done())}
		for _, source := range p.sources {
			wakeups = append(wakeups, receiveFrom(source.Changed()))
		}
		p.edition.Add(1)
		p.published.Notify()
		background.Sleep(ctx, Interval)
		reflect.Select(wakeups)
	}
}

func receiveFrom(channel <-chan struct{}) reflect.SelectCase {
	return reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(channel)}
}

// Current is the number of the latest edition.
func (p *Publisher) Current() int64 { return p.edition.Load() }

// Issued reports whether a tag came from this publisher.
func (p *Publisher) Issued(tag string) bool { return strings.HasPrefix(tag, p.prefix) }

// Follow calls notify at once with an empty tag, and then with the tag of each edition that relevant accepts.
// It returns when ctx ends or notify fails.
func (p *Publisher) Follow(ctx context.Context, relevant func(edition int64) bool, notify func(tag string) error) error {
	p.followers.Add(1)
	defer p.followers.Add(-1)
	shareOfJitter := rand.Float64() //nolint:gosec // It only spreads the load.

	edition := p.Current()
	if err := notify(""); err != nil {
		return err
	}
	for p.published.Await(ctx, func() bool { return p.Current() > edition }) {
		edition = p.Current()
		jitter := min(time.Duration(p.followers.Load())*jitterPerFollower, maxJitter)
		background.Sleep(ctx, time.Duration(shareOfJitter*float64(jitter)))
		if !relevant(edition) {
			continue
		}
		if err := notify(fmt.Sprint(p.prefix, edition)); err != nil {
			return err
		}
	}
	return ctx.Err()
}
