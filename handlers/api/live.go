package api

import (
	"time"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/services/query"
)

// Changed tells a page to fetch itself again. It carries no data, so it can leak none.
type Changed struct {
	Type string    `json:"type"`
	Time time.Time `json:"time"`
	// Edition, sent back with the fetch, lets pages share one rendering.
	Edition string `json:"edition,omitempty"`
}

func changedOf(edition string) Changed {
	return Changed{Type: "changed", Time: time.Now().UTC(), Edition: edition}
}

func (a *API) streamChanges(r request) (query.Stream[Changed], error) {
	return eachMessage(a.Query.Changes(r.caller(), r.QueryParam("node")), changedOf), nil
}

// serveEmbedChanges takes the node from the link, and never from the address.
func (a *API) serveEmbedChanges(c echo.Context) error {
	return serveSocket(a.Sockets, c, eachMessage(a.Query.Embed(auth.Of(c).Link.Spec).Changes(), changedOf))
}
