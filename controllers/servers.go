package controllers

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

const noServer = "0"

// serveHealth is alive whatever the API server does, since a restart would not bring that back.
func serveHealth(ctx context.Context, address string, ready func() bool) error {
	if address == noServer || address == "" {
		return nil
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "ok") })
	mux.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !ready() {
			http.Error(w, "the caches are not warm yet", http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprint(w, "ok")
	})
	server := &http.Server{Addr: address, Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving health probes: %w", err)
	}
	return nil
}

func serveMetrics(ctx context.Context, config *rest.Config, options Options) error {
	if options.MetricsAddress == noServer || options.MetricsAddress == "" {
		return nil
	}
	settings := metricsserver.Options{BindAddress: options.MetricsAddress, SecureServing: options.MetricsSecure}
	if options.MetricsSecure {
		settings.FilterProvider = filters.WithAuthenticationAndAuthorization
		// HTTP/2 gains a scraper nothing, and has had its denial-of-service flaws.
		settings.TLSOpts = []func(*tls.Config){func(c *tls.Config) { c.NextProtos = []string{"http/1.1"} }, selfSigned}
	}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return fmt.Errorf("making the client that checks callers of metrics: %w", err)
	}
	server, err := metricsserver.NewServer(settings, config, httpClient)
	if err == nil {
		err = server.Start(ctx)
	}
	if err != nil {
		return fmt.Errorf("serving metrics: %w", err)
	}
	return nil
}

// selfSigned makes the certificate at the first scrape. Finding its RSA keys would slow a cold start.
func selfSigned(config *tls.Config) {
	certificate := sync.OnceValues(func() (*tls.Certificate, error) {
		public, private, err := cert.GenerateSelfSignedCertKey("localhost", []net.IP{net.IPv4(127, 0, 0, 1)}, nil)
		if err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair(public, private)
		return &pair, err
	})
	config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate() }
}
