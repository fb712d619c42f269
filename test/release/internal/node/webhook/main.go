// Command webhook is the real node's injector, and without an ANNOTATION a validator that admits everything.
package main

import (
	"crypto/tls"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
)

// startTime has every application ask for its pods before the webhook answers.
const startTime = 5 * time.Second

func main() {
	certificate, err := tls.X509KeyPair([]byte(os.Getenv("CERTIFICATE")), []byte(os.Getenv("KEY")))
	if err != nil {
		log.Fatal(err)
	}
	time.Sleep(startTime)
	server := &http.Server{
		Addr: os.Getenv("POD_IP") + ":8443", Handler: injector.Handler(injector.Config{Annotation: os.Getenv("ANNOTATION")}), ReadHeaderTimeout: time.Minute,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12},
	}
	log.Fatal(server.ListenAndServeTLS("", ""))
}
