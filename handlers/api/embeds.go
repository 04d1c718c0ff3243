package api

import (
	"time"

	"github.com/nodeyard/nodeyard/services/access/embeds"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/views/ui"
)

// Embed is an embed link.
type Embed struct {
	embeds.Spec
	ID      string    `json:"id"`
	URL     string    `json:"url"`
	By      string    `json:"by"`
	Expires time.Time `json:"expires"`
}

func (a *API) embedOf(r request, link query.EmbedLink) Embed {
	return Embed{link.Spec, link.ID, a.Site.Origin(r.Request()) + a.Site.BaseOf(r.Request()) + ui.EmbedPath(link.Token), link.By, link.Expires}
}

func (a *API) listEmbeds(r request) (List[Embed], error) {
	links, err := a.Query.EmbedLinks(r.caller())
	if err != nil {
		return List[Embed]{}, err
	}
	return pageOf(r, links, func(link query.EmbedLink) Embed { return a.embedOf(r, link) })
}

func (a *API) createEmbed(r request, body embeds.Request) (Embed, error) {
	created, err := a.Embeds.Create(r.ctx(), r.caller(), body)
	if err != nil {
		return Embed{}, err
	}
	link, err := a.Query.EmbedLink(r.caller(), created)
	return a.embedOf(r, link), err
}

func (a *API) revokeEmbed(r request, _ ignoredBody) (noContent, error) {
	return noContent{}, a.Embeds.Revoke(r.ctx(), r.caller(), r.id())
}
