package api

import (
	"context"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/query"
)

// each never returns nil, so that an empty list is [] and not null.
func each[S, T any](items []S, convert func(S) T) []T {
	return lo.Map(items, func(item S, _ int) T { return convert(item) })
}

// orNull is nil for a zero value.
func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func timeOrNull(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}

func same[T any](value T) T { return value }

func eachMessage[S, T any](messages query.Stream[S], convert func(S) T) query.Stream[T] {
	return func(ctx context.Context, send func(T) error) error {
		return messages(ctx, func(message S) error { return send(convert(message)) })
	}
}
