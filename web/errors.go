package web

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"
	"golang.org/x/text/language"

	"github.com/nodeyard/nodeyard/handlers"
	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/workpool"
)

var (
	languages       = []language.Tag{language.English, language.Chinese}
	languageMatcher = language.NewMatcher(languages)
	// titles are in the order of languages.
	titles = map[int][2]string{
		http.StatusBadRequest:            {"Invalid request", "请求无效"},
		http.StatusUnauthorized:          {"Sign-in required", "需要登录"},
		http.StatusForbidden:             {"Not allowed", "没有权限"},
		http.StatusNotFound:              {"Not found", "未找到"},
		http.StatusMethodNotAllowed:      {"Method not allowed", "不支持该请求方法"},
		http.StatusConflict:              {"Conflicts with the present state", "与当前状态冲突"},
		http.StatusRequestEntityTooLarge: {"Request too large", "请求过大"},
		http.StatusUnprocessableEntity:   {"Consent needed", "需要确认"},
		http.StatusTooManyRequests:       {"Too many requests", "请求过多"},
		http.StatusInternalServerError:   {"Internal error", "内部错误"},
		http.StatusServiceUnavailable:    {"Temporarily unavailable", "暂时不可用"},
	}
)

// statusClientLeft, nginx's 499, keeps a request that was given up from counting as a failure in the metrics.
const statusClientLeft = 499

func (s *Server) isAPI(c echo.Context) bool {
	return strings.HasPrefix(c.Request().URL.Path, s.listener.site.Base+"/api/")
}

// answerError is the one place where an error becomes a response.
func (s *clusterServer) answerError(err error, c echo.Context) {
	if c.Response().Committed {
		return
	}
	status, cause := s.classify(err, c)
	if status >= http.StatusInternalServerError && cause.Cause != nil && c.Request().Context().Err() == nil {
		slog.Error("a request failed", "method", c.Request().Method, "route", c.Path(), "code", cause.Code, "cause", cause.Cause)
	}
	if hasUnreadBody(c) {
		err = answerAndDiscardBody(c, func() error { return s.sendError(c, status, cause) })
	} else {
		err = s.sendError(c, status, cause)
	}
	if err != nil {
		slog.Debug("an error could not be sent", "route", c.Path(), "cause", err)
	}
}

func (s *clusterServer) sendError(c echo.Context, status int, cause *fault.Error) error {
	header := c.Response().Header()
	switch {
	case status == statusClientLeft:
		return c.NoContent(status)
	case status == http.StatusUnauthorized:
		header.Set(echo.HeaderWWWAuthenticate, "Bearer")
	case cause.Code == workpool.BusyCode:
		header.Set(echo.HeaderRetryAfter, "2")
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable:
		header.Set(echo.HeaderRetryAfter, "6")
	}
	if !s.isAPI(c) {
		return s.pages.Problem(c, status, titles[status][0], cause)
	}
	_, chosen := language.MatchStrings(languageMatcher, c.Request().Header.Get("Accept-Language"))
	header.Set(echo.HeaderContentType, "application/problem+json")
	header.Add(echo.HeaderVary, "Accept-Language")
	return c.JSON(status, api.ProblemOf(status, titles[status][chosen], cause))
}

func (s *Server) classify(err error, c echo.Context) (int, *fault.Error) {
	switch {
	case errors.Is(err, context.Canceled) && c.Request().Context().Err() != nil:
		return statusClientLeft, fault.From(err)
	case errors.Is(err, echo.ErrMethodNotAllowed):
		return http.StatusMethodNotAllowed, fault.New(fault.Invalid, "method-not-allowed", "This address doesn't take %s.", phrase.Clip(c.Request().Method, 16))
	case errors.Is(err, echo.ErrNotFound):
		err = fault.New(fault.NotFound, "not-found", "There is nothing at this address. Nodeyard starts at %s/.", s.listener.site.Base)
	}
	return handlers.StatusOf(err), fault.From(err)
}
