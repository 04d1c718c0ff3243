package query

import (
	"context"
	"io"
	"time"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/embeds"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// AuditQuery selects entries of the audit log. Since and Until are as in a TimelineQuery.
type AuditQuery struct {
	Text  string `schema:"q"`
	Since string `schema:"since"`
	Until string `schema:"until"`
}

// AuditEntries returns a page of the matching entries, newest first, and how many there are in all.
func (s *Service) AuditEntries(ctx context.Context, caller access.Caller, q AuditQuery, page Page) (entries []*audit.Entry, total int, err error) {
	if err := s.policy.Check(caller, access.ReadAudit); err != nil {
		return nil, 0, err
	}
	if err := fault.CheckLength("search", q.Text, cluster.MaxSelectorLength); err != nil {
		return nil, 0, err
	}
	since, until, err := parsePeriod(q.Since, q.Until, time.Now())
	if err != nil {
		return nil, 0, err
	}
	if !until.IsZero() && !since.Before(until) {
		return nil, 0, nil
	}
	return s.from.Operations.Audit.Search(ctx, audit.Query{Text: q.Text, Since: since, Until: until, WithoutDetail: isTenant(caller)}, page)
}

// EmbedLink is a link with the secret that opens it.
type EmbedLink struct {
	embeds.Link
	Token string
}

// EmbedLinks lists the links that have not expired, newest first.
func (s *Service) EmbedLinks(caller access.Caller) ([]EmbedLink, error) {
	if err := s.policy.Check(caller, access.ManageLinks); err != nil {
		return nil, err
	}
	var links []EmbedLink
	for _, link := range s.from.Embeds.List() {
		links = append(links, EmbedLink{link, s.from.Embeds.Token(link)})
	}
	return links, nil
}

// EmbedsHideTenants reports whether every link leaves tenants' names out, whatever it asks for.
func (s *Service) EmbedsHideTenants(access.Caller) bool { return s.from.Embeds.AlwaysHidesTenants() }

// EmbedLink adds the token to a link that was just created.
func (s *Service) EmbedLink(caller access.Caller, link embeds.Link) (EmbedLink, error) {
	if err := s.policy.Check(caller, access.ManageLinks); err != nil {
		return EmbedLink{}, err
	}
	return EmbedLink{link, s.from.Embeds.Token(link)}, nil
}

// BackupTimeout bounds a backup, during which the store is not compacted.
const BackupTimeout = 10 * time.Minute

// Backup writes a copy of the store as it reads it. It is audited like a change, but also works while the store is full.
func (s *Service) Backup(ctx context.Context, caller access.Caller, to io.Writer) error {
	change := audit.Change{Action: "backup", Target: "store", ReadsOnly: true}
	if err := s.from.Operations.Authorize(ctx, caller, access.BackUp, change); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, BackupTimeout)
	defer cancel()
	return s.from.Operations.Audit.Record(ctx, caller.Name, change, func(ctx context.Context) error { return s.from.Store.Backup(ctx, to) })
}
