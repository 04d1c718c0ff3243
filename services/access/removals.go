package access

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/background"
)

const tokenHistoryKey = "file"

// tokenHistory is stored, so that the sessions of a removed token stay ended after a restart too. It names tokens by their tags.
type tokenHistory struct {
	Listed  []string             `json:"listed"`
	Removed map[string]time.Time `json:"removed"`
}

// removedAt is when the token last left the file, as seen by this replica or by any other. It is zero if it never has.
func (s *Sessions) removedAt(tokens *tokenSet, token tokenHash, tag string) time.Time {
	history, _ := s.tokenHistory.Get(tokenHistoryKey)
	if seenHere := tokens.removed[token]; seenHere.After(history.Removed[tag]) {
		return seenHere
	}
	return history.Removed[tag]
}

// recordRemovals stores each reading of the tokens file, until ctx ends.
func (s *Sessions) recordRemovals(ctx context.Context) {
	var recorded *tokenSet
	for s.tokens.path != "" && ctx.Err() == nil {
		if tokens := s.tokens.current.Load(); tokens != recorded && s.record(ctx, tokens) == nil {
			recorded = tokens
		}
		background.Sleep(ctx, reloadEvery)
	}
}

func (s *Sessions) record(ctx context.Context, tokens *tokenSet) error {
	stored, err := s.tokenHistories.Get(ctx, tokenHistoryKey)
	if err != nil {
		return err
	}
	now, listed := time.Now(), sets.New[string]()
	for token := range tokens.callers {
		listed.Insert(s.tagOf(token))
	}
	history := tokenHistory{Listed: sets.List(listed), Removed: map[string]time.Time{}}
	maps.Copy(history.Removed, stored.Value.Removed)
	for tag := range sets.New(stored.Value.Listed...).Difference(listed) {
		history.Removed[tag] = now
	}
	// One that was put back before the store could be told.
	for token, at := range tokens.removed {
		if tag := s.tagOf(token); at.After(history.Removed[tag]) {
			history.Removed[tag] = at
		}
	}
	maps.DeleteFunc(history.Removed, func(_ string, at time.Time) bool { return now.Sub(at) > s.config.Lifetime })
	if slices.Equal(history.Listed, stored.Value.Listed) && maps.EqualFunc(history.Removed, stored.Value.Removed, time.Time.Equal) {
		return nil
	}
	_, err = s.store.Commit(ctx, s.tokenHistories.Unchanged(tokenHistoryKey, stored.Revision), s.tokenHistories.Put(tokenHistoryKey, history))
	return err
}
