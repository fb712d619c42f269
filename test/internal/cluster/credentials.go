package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	certificateFile = "serving.crt"
	keyFile         = "serving.key"
	signingKeyFile  = "service-accounts.key"
	tokenFile       = "tokens.csv"

	// Long enough for a playground that is left running.
	tokenLifetime = 30 * 24 * time.Hour
)

// credentials are made afresh for each cluster. One certificate, followed by
// its issuer's, serves everything on 127.0.0.1.
type credentials struct {
	certificate, key                   []byte
	adminToken, controllerManagerToken string
}

func writeCredentials(dir string) (*credentials, error) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	if err != nil {
		return nil, fmt.Errorf("making a serving certificate: %w", err)
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, fmt.Errorf("making a token signing key: %w", err)
	}
	c := &credentials{certificate: certificate, key: key, adminToken: rand.Text(), controllerManagerToken: rand.Text()}
	for name, content := range map[string][]byte{
		certificateFile: certificate,
		keyFile:         key,
		signingKeyFile:  signingKey,
		tokenFile: fmt.Appendf(nil, "%s,admin,admin,system:masters\n%s,system:kube-controller-manager,controller-manager\n",
			c.adminToken, c.controllerManagerToken),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// KubeconfigFor writes a kubeconfig for this API server with a token of an existing ServiceAccount.
func (s *APIServer) KubeconfigFor(ctx context.Context, namespace, serviceAccount string) (string, error) {
	token, err := s.cluster.token(ctx, namespace, serviceAccount)
	if err != nil {
		return "", err
	}
	return s.writeKubeconfig(serviceAccount, token)
}

func (c *Cluster) token(ctx context.Context, namespace, serviceAccount string) (string, error) {
	request, err := c.Clientset.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, serviceAccount, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetime.Seconds()))},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("getting a token for ServiceAccount %s/%s: %w", namespace, serviceAccount, err)
	}
	return request.Status.Token, nil
}

func (s *APIServer) writeKubeconfig(user, token string) (string, error) {
	const name = "sidecarguard-local"
	file, err := os.CreateTemp(s.cluster.Dir, user+"-*.kubeconfig")
	if err != nil {
		return "", err
	}
	if err := file.Close(); err != nil {
		return "", err
	}
	return file.Name(), clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: s.URL, CertificateAuthorityData: s.cluster.credentials.certificate}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{user: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: user}},
		CurrentContext: name,
	}, file.Name())
}
