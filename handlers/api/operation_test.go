package api

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

type sample struct {
	Name string `json:"name"`
}

func TestAnOperationReadsAndAnswersAsItsTypesSay(t *testing.T) {
	echoBody := func(_ request, body sample) (sample, error) { return body, nil }
	preview := func(request, sample) (bool, error) { return true, nil }
	create := writeOrPreview(http.MethodPost, "/x", "", echoBody, preview).withStatus(http.StatusCreated)
	act := write(http.MethodPost, "/x", "", func(request, noBody) (noContent, error) { return noContent{}, nil })
	numbers := list("/x", "", func(r request) (List[int], error) { return pageOf(r, []int{1, 2, 3}, same) }).withQuery("labelSelector")
	report := write(http.MethodPost, "/x", "", func(_ request, body agentReport) (string, error) { return body.Facts.Hostname, nil })
	export := write(http.MethodPost, "/x", "", func(_ request, file upload) (csvFile, error) { return csvFile{"x.csv", file}, nil })

	for name, test := range map[string]struct {
		operation   operation
		query, body string
		// A status of 0 expects a refusal.
		status int
		says   string
	}{
		"a body":                         {create, "", `{"name":"a"}`, http.StatusCreated, `{"name":"a"}`},
		"an empty body":                  {create, "", "\ufeff ", http.StatusCreated, `{"name":""}`},
		"an unknown field":               {create, "", `{"nam":"a"}`, 0, `unknown field "nam"`},
		"a mistyped field":               {create, "", `{"name":1}`, 0, "The field name must be text, not number."},
		"trailing text":                  {create, "", `{} {}`, 0, "text follows the object"},
		"a dry run":                      {create, "dryRun=true", "", http.StatusOK, "true"},
		"an unclear dry run":             {create, "dryRun=yes", "", 0, "dryRun must be true or false"},
		"no content":                     {act, "", "{}", http.StatusNoContent, ""},
		"a field where none is taken":    {act, "", `{"a":1}`, 0, `unknown field "a"`},
		"a dry run where none is taken":  {act, "dryRun=true", "", 0, "it takes none"},
		"a page":                         {numbers, "limit=1&offset=1", "", http.StatusOK, `{"items":[2],"total":3}`},
		"a read's unknown parameter":     {numbers, "t=1", "", http.StatusOK, `"total":3`},
		"a read's misspelt parameter":    {numbers, "label_selector=a", "", 0, "it takes labelSelector, limit, offset"},
		"a newer agent's unknown fields": {report, "", `{"facts":{"hostname":"h"},"new":1}`, http.StatusOK, `"h"`},
		"files":                          {export, "", "a,b", http.StatusOK, "a,b"},
	} {
		t.Run(name, func(t *testing.T) {
			sent := httptest.NewRequestWithContext(t.Context(), test.operation.method, "/x?"+test.query, strings.NewReader(test.body))
			answer := httptest.NewRecorder()
			err := test.operation.route().Handle(echo.New().NewContext(sent, answer))
			if test.status == 0 {
				if !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), test.says) {
					t.Errorf("it gives %v", err)
				}
			} else if err != nil || answer.Code != test.status || !strings.Contains(answer.Body.String(), test.says) {
				t.Errorf("it gives %d %s, %v", answer.Code, answer.Body, err)
			}
		})
	}
}
