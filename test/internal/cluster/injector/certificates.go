package injector

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Certificate is good for a webhook on 127.0.0.1 or under the names given, and for signing others.
type Certificate struct{ tls.Certificate }

// NewCertificate makes one that ends after what is left of its lifetime. Without an issuer it signs itself.
func NewCertificate(issuer *Certificate, lifetime, left time.Duration, names ...string) (*Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	end := time.Now().Add(left)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: names,
		NotBefore: end.Add(-lifetime), NotAfter: end,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	if issuer == nil {
		issuer = &Certificate{tls.Certificate{Leaf: template, PrivateKey: key}}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(signed)
	return &Certificate{tls.Certificate{Certificate: append([][]byte{signed}, issuer.Certificate.Certificate...), PrivateKey: key, Leaf: leaf}}, err
}

// PEM is the certificate as a caBundle has it.
func (c *Certificate) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Leaf.Raw})
}

// Serve changes the certificate for new connections, as a reload would. The caBundle is the caller's to change.
func (i *Injector) Serve(c *Certificate) { i.certificate.Store(&c.Certificate) }
