// Package injector is a real mutating webhook that adds a sidecar, and that can
// be made to fail in each of the ways that injectors do.
package injector

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Injector is a running webhook.
type Injector struct {
	host        Host
	certificate atomic.Pointer[tls.Certificate]

	// switching guards the next three fields, and lets one switch finish before the next.
	switching sync.Mutex
	server    *http.Server
	served    chan struct{}
	// registered is the mode for which the configuration was written, if there is one.
	registered Mode

	mu     sync.Mutex
	config Config
	counts Counts
}

// Start runs an injector, and returns once config.Mode is in effect.
func Start(ctx context.Context, host Host, config Config) (*Injector, error) {
	if config.Name == "" || config.Annotation == "" && config.Asks == nil {
		return nil, errors.New("an injector needs a Name, and an Annotation or Asks")
	}
	config.Container = cmp.Or(config.Container, DefaultContainer)
	config.Image = cmp.Or(config.Image, DefaultImage)
	certificate, err := tls.X509KeyPair(host.Certificate, host.Key)
	if err != nil {
		return nil, err
	}
	i := &Injector{host: host, config: config}
	i.certificate.Store(&certificate)
	if err := i.createService(ctx); err != nil {
		return nil, err
	}
	if err := i.SetMode(ctx, cmp.Or(config.Mode, Up)); err != nil {
		i.Close()
		return nil, err
	}
	return i, nil
}

// SetMode returns once every running API server meets the injector in that mode.
func (i *Injector) SetMode(ctx context.Context, mode Mode) error {
	if mode != Up && !slices.Contains(Outages, mode) {
		return fmt.Errorf("unknown injector mode %q", mode)
	}
	i.switching.Lock()
	defer i.switching.Unlock()
	if err := i.switchTo(ctx, mode); err != nil {
		return fmt.Errorf("switching injector %s to %s: %w", i.Config().Name, mode, err)
	}
	return nil
}

func (i *Injector) switchTo(ctx context.Context, mode Mode) error {
	i.Update(func(c *Config) { c.Mode = mode })
	if mode == Refusing {
		i.stopListening()
	} else if err := i.listen(); err != nil {
		return err
	}
	register := i.register
	if mode == Unregistered {
		register = i.unregister
	}
	if err := register(ctx); err != nil {
		return err
	}
	if err := i.awaitAPIServers(ctx, mode); err != nil {
		return err
	}
	return i.SetEndpointReady(ctx, mode != Refusing)
}

// Config is the present configuration, with its defaults and the present mode.
func (i *Injector) Config() Config {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.config
}

// Update changes whom the injector serves and what it adds, from the next call on.
func (i *Injector) Update(change func(*Config)) {
	i.mu.Lock()
	defer i.mu.Unlock()
	change(&i.config)
}

// SetImage changes the sidecar's image, as an upgrade of the injector would.
func (i *Injector) SetImage(image string) { i.Update(func(c *Config) { c.Image = image }) }

// Counts tells how often the injector has been called.
func (i *Injector) Counts() Counts {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.counts
}

// Remove takes the injector out of a cluster that goes on running.
func (i *Injector) Remove(ctx context.Context) error {
	defer i.Close()
	if err := i.deleteService(ctx); err != nil {
		return err
	}
	i.Update(func(c *Config) { c.Service.Name = "" })
	return i.SetMode(ctx, Unregistered)
}

// Close stops serving, and leaves the cluster's objects as they are.
func (i *Injector) Close() {
	i.switching.Lock()
	defer i.switching.Unlock()
	i.stopListening()
}

func (i *Injector) listen() error {
	if i.server != nil {
		return nil
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(i.host.Address))
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.HandleFunc("POST "+injectPath, reviewer(i.inject))
	routes.HandleFunc("POST "+pingPath, reviewer(pong))
	certificate := func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return i.certificate.Load(), nil }
	server := &http.Server{
		Handler:           routes,
		TLSConfig:         &tls.Config{GetCertificate: certificate, MinVersion: tls.VersionTLS12},
		ReadHeaderTimeout: 10 * time.Second,
		// Staged outages break connections on purpose.
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	served := make(chan struct{})
	go func() {
		defer close(served)
		defer listener.Close()
		_ = server.ServeTLS(listener, "", "") // It ends with Close.
	}()
	i.server, i.served = server, served
	return nil
}

func (i *Injector) stopListening() {
	if i.server != nil {
		_ = i.server.Close()
		<-i.served
		i.server = nil
	}
}
