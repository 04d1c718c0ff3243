package api

import (
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/visit"
	"github.com/nodeyard/nodeyard/services/embeds"
	"github.com/nodeyard/nodeyard/views"
)

// Embed is an embed link.
type Embed struct {
	embeds.Spec
	ID      string    `json:"id"`
	URL     string    `json:"url"`
	By      string    `json:"by"`
	Expires time.Time `json:"expires"`
}

func (a *API) embedOf(c echo.Context, link embeds.Link) Embed {
	return Embed{link.Spec, link.ID, a.Site.URL(c.Request(), views.EmbedPath(a.Embeds.Token(link))), link.By, link.Expires}
}

// ListEmbeds lists the links that hold.
func (a *API) ListEmbeds(c echo.Context) error {
	links, err := a.Embeds.List(visit.Of(c).Caller)
	if err != nil {
		return err
	}
	return answerList(c, links, func(link embeds.Link) Embed { return a.embedOf(c, link) })
}

// CreateEmbed makes a link.
func (a *API) CreateEmbed(c echo.Context) error {
	request, err := decode[embeds.Request](c)
	if err != nil {
		return err
	}
	link, err := a.Embeds.Create(c.Request().Context(), visit.Of(c).Caller, request)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusCreated, a.embedOf(c, link))
}

// RevokeEmbed ends a link.
func (a *API) RevokeEmbed(c echo.Context) error {
	if err := a.Embeds.Revoke(c.Request().Context(), visit.Of(c).Caller, c.Param("id")); err != nil {
		return err
	}
	return c.NoContent(http.StatusNoContent)
}
