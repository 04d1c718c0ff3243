package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

func openExternal(ctx context.Context, config Config) (*Store, error) {
	refuse := func(err error) error {
		cause := err.Error()
		if errors.Is(err, context.DeadlineExceeded) {
			cause = "no answer in time"
		}
		return fault.New(fault.Unavailable, "store-unreachable",
			"etcd at %s can't be used: %s. Check --etcd-endpoints and the TLS and password flags.", strings.Join(config.Endpoints, ", "), cause)
	}
	// By default gRPC waits up to two minutes before it notices that etcd is back.
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 200*time.Millisecond, 2*time.Second
	settings := clientv3.Config{
		Endpoints: config.Endpoints, Username: config.Username, Password: config.Password,
		DialTimeout: requestTimeout, DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 5 * time.Second,
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: requestTimeout})},
		Logger:      zap.NewNop(),
	}
	if config.CAFile != "" || config.CertFile != "" || config.KeyFile != "" {
		var err error
		files := transport.TLSInfo{TrustedCAFile: config.CAFile, CertFile: config.CertFile, KeyFile: config.KeyFile}
		if settings.TLS, err = files.ClientConfig(); err != nil {
			return nil, refuse(err)
		}
	}
	client, err := clientv3.New(settings)
	if err != nil {
		return nil, refuse(err)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if _, err := client.Get(ctx, root); err != nil {
		_ = client.Close()
		return nil, refuse(err)
	}
	renew := func(ctx context.Context, lease clientv3.LeaseID) error {
		_, err := client.KeepAliveOnce(ctx, lease)
		return err
	}
	s := newStore(client)
	s.renew, s.checkSpace = renew, func() error { return nil }
	s.upkeep = (&externalUpkeep{Store: s, config: config}).run
	return s, nil
}
