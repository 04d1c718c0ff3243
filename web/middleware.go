package web

import (
	"cmp"
	"compress/gzip"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"github.com/nodeyard/nodeyard/handlers"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/store"
)

const (
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors "
)

var compression = middleware.GzipConfig{Level: gzip.BestSpeed, MinLength: 1024, Skipper: echo.Context.IsWebSocket}

func recoverPanics() echo.MiddlewareFunc {
	return middleware.RecoverWithConfig(middleware.RecoverConfig{
		DisableStackAll: true,
		LogErrorFunc:    func(_ echo.Context, err error, stack []byte) error { return fmt.Errorf("panic: %w\n%s", err, stack) },
	})
}

// secureHeaders lets only an embed link's pages be framed: every other page may hold an action.
func (s *Server) secureHeaders(next echo.HandlerFunc) echo.HandlerFunc {
	site := s.listener.site
	return func(c echo.Context) error {
		header := c.Response().Header()
		header.Set(echo.HeaderXContentTypeOptions, "nosniff")
		header.Set(echo.HeaderCacheControl, "no-store")
		if strings.HasPrefix(c.Path(), site.Base+handlers.EmbedPrefix) {
			header.Set(echo.HeaderContentSecurityPolicy, contentPolicy+cmp.Or(strings.Join(site.FrameAncestors, " "), "'none'"))
			header.Set(echo.HeaderReferrerPolicy, "no-referrer")
			return next(c)
		}
		header.Set(echo.HeaderContentSecurityPolicy, contentPolicy+"'none'")
		header.Set(echo.HeaderXFrameOptions, "DENY")
		// With no-referrer, browsers would hide a form's Origin, which the cross-site check needs.
		header.Set(echo.HeaderReferrerPolicy, "strict-origin")
		return next(c)
	}
}

// requireSynced keeps a half-read cluster from passing for a small one, and marks a stale answer.
func (s *clusterServer) requireSynced(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		freshness := s.runtime.Model.Freshness()
		if !freshness.Synced {
			freshness.Stale = false
			return freshness.Err()
		}
		// The request itself may be what finds the store gone.
		c.Response().Before(func() { markStale(c.Response().Header(), freshness, s.runtime.Store.Health()) })
		return next(c)
	}
}

// markStale marks every answer while the store is lost: sessions depend on it, and even a node shows its drain.
func markStale(header http.Header, freshness cluster.Freshness, health store.Health) {
	since := health.StaleSince
	if freshness.Stale && (!health.Stale() || freshness.Since.Before(since)) {
		since = freshness.Since
	}
	if freshness.Stale || health.Stale() {
		header.Set("Nodeyard-Stale-Since", since.UTC().Format(http.TimeFormat))
	}
}

func (s *clusterServer) refuseCrossSite() echo.MiddlewareFunc {
	protection := http.NewCrossOriginProtection()
	if public := s.listener.site.Public; public != nil {
		_ = protection.AddTrustedOrigin(public.Scheme + "://" + public.Host) // The address has been checked.
	}
	refusal := fault.New(fault.Forbidden, "cross-site", "A page of another site may not change anything here. Behind a proxy, set --public-url.")
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			if protection.Check(c.Request()) != nil {
				s.auditRefusal(c, refusal)
				return refusal
			}
			return next(c)
		}
	}
}

// ipExtractor trusts X-Forwarded-For only from the proxies that the flags name.
func (s *Server) ipExtractor() echo.IPExtractor {
	options := []echo.TrustOption{echo.TrustLoopback(false), echo.TrustLinkLocal(false), echo.TrustPrivateNet(false)}
	for _, proxy := range s.config.Proxy.Addresses {
		options = append(options, echo.TrustIPRange(&net.IPNet{IP: proxy.Addr().AsSlice(), Mask: net.CIDRMask(proxy.Bits(), proxy.Addr().BitLen())}))
	}
	return echo.ExtractIPFromXFFHeader(options...)
}
