package web

// Route is a line of the route table, for the test that walks it.
type Route struct {
	Method, Path    string
	Open, ForAgents bool
}

// RouteTable lists every route.
func RouteTable() (table []Route) {
	for _, r := range routes(nil, nil) {
		table = append(table, Route{r.method, r.path, r.gate == anyone, r.gate == agents})
	}
	return table
}
