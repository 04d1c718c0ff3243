package drain

import (
	"context"
	"time"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/store"
)

const (
	batchesPerRead = 100
	streamRetry    = time.Second
)

// Events returns every stored event after a number.
func (s *Service) Events(ctx context.Context, id string, after int64) ([]Event, error) {
	var events []Event
	for span := store.Prefix(id + "/"); ; {
		span.From = eventKey(id, after+1)
		batches, err := s.events.List(ctx, span, batchesPerRead)
		if err != nil {
			return nil, err
		}
		for _, batch := range batches {
			for _, event := range batch.Value {
				if event.Seq > after {
					events, after = append(events, event), event.Seq
				}
			}
		}
		if len(batches) < batchesPerRead {
			return events, nil
		}
	}
}

// CheckExists is for the start of a stream: the drain may be newer than this replica's mirror.
func (s *Service) CheckExists(ctx context.Context, id string) error {
	if _, found := s.drains.Heading(id); found {
		return nil
	}
	record, err := s.read(ctx, id)
	s.drains.WaitFor(ctx, record.Revision)
	return err
}

// Stream sends every event after a number, in order, and returns nil once the
// drain has ended. Each stream reads the store itself, so a slow one holds up no other.
func (s *Service) Stream(ctx context.Context, id string, after int64, send func(Event) error) error {
	for {
		var known, running bool
		if !s.drains.Changes().Await(ctx, func() bool {
			summary := s.RecentSummary(id)
			known, running = s.known(id)
			return !running || summary != nil && summary.seq > after
		}) {
			return ctx.Err()
		}
		if !known {
			return noSuchDrain(id)
		}
		events, err := s.Events(ctx, id, after)
		if fault.Is(err, fault.Unavailable) && background.Sleep(ctx, streamRetry) {
			continue
		}
		if err != nil {
			return err
		}
		for _, event := range events {
			if err := send(event); err != nil {
				return err
			}
			after = event.Seq
		}
		if !running {
			return nil
		}
	}
}
