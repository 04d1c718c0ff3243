package api

import (
	"math"
	"net/url"
	"strconv"

	"github.com/nodeyard/nodeyard/handlers/params"
	"github.com/nodeyard/nodeyard/services/query"
)

const (
	defaultLimit = 100
	maxLimit     = 5000
)

// List is a part of a longer list.
type List[T any] struct {
	Items []T `json:"items"`
	Total int `json:"total"`
}

// askedPage reads limit and offset.
func askedPage(r request) (page query.Page, err error) {
	if page.Limit, err = params.Number(r, "limit", defaultLimit, 1, maxLimit); err != nil {
		return page, err
	}
	page.Offset, err = params.Number(r, "offset", 0, 0, math.MaxInt32)
	return page, err
}

// askedItems cuts out the items that limit and offset ask for.
func askedItems[T any](r request, items []T) ([]T, error) {
	page, err := askedPage(r)
	if err != nil {
		return nil, err
	}
	from, to := page.Bounds(len(items))
	return items[from:to], nil
}

// pageOf converts the items that limit and offset ask for.
func pageOf[S, T any](r request, all []S, convert func(S) T) (List[T], error) {
	shown, err := askedItems(r, all)
	return List[T]{Items: each(shown, convert), Total: len(all)}, err
}

// wholeList is for the result of a change, which can't be asked for again page by page.
func wholeList[S, T any](all []S, convert func(S) T) List[T] {
	return List[T]{Items: each(all, convert), Total: len(all)}
}

// longPages picks the requests for more than the default number of items.
func longPages(query url.Values) bool {
	limit, _ := strconv.Atoi(query.Get("limit")) // The handler refuses any other text.
	return limit > defaultLimit
}

// atMostAList cuts items to what one list may hold.
func atMostAList[T any](items []T) []T { return items[:min(len(items), maxLimit)] }
