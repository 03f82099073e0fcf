package install

import (
	"path"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	// imageUser is the user and the group of the Dockerfile.
	imageUser  = 65532
	dataDir    = "/var/lib/edgesync"
	secretsDir = "/etc/edgesync/secrets"

	metricsPort = "metrics"
	backendPort = "default-backend"
	webhookPort = "webhook"

	// startSeconds is how long opening the store may take. Nothing listens until
	// a migration and the fold are done.
	startSeconds = 600
	probeSeconds = 10
)

func (in *Installation) statefulSet() runtime.Object {
	claim := corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "data"},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: in.Storage}},
		},
	}
	if in.StorageClass != "" {
		claim.Spec.StorageClassName = &in.StorageClass
	}
	return &appsv1.StatefulSet{
		TypeMeta: kind("apps/v1", "StatefulSet"), ObjectMeta: in.meta(in.Name),
		Spec: appsv1.StatefulSetSpec{
			Replicas: &in.Replicas, ServiceName: in.Name, Selector: in.selector(),
			// A replica that cannot start must not block the others.
			PodManagementPolicy:  appsv1.ParallelPodManagement,
			UpdateStrategy:       appsv1.StatefulSetUpdateStrategy{Type: appsv1.RollingUpdateStatefulSetStrategyType},
			Template:             in.pod(),
			VolumeClaimTemplates: []corev1.PersistentVolumeClaim{claim},
		},
	}
}

func (in *Installation) pod() corev1.PodTemplateSpec {
	user := new(int64(imageUser))
	pod := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: in.labels()},
		Spec: corev1.PodSpec{
			ServiceAccountName: in.Name,
			// The variables for our own Services would start with EDGESYNC_,
			// and could be read as settings.
			EnableServiceLinks: new(false),
			SecurityContext:    &corev1.PodSecurityContext{RunAsNonRoot: new(true), RunAsUser: user, RunAsGroup: user, FSGroup: user},
			// Preferred, so that a cluster with few nodes still runs every replica.
			Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
					Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{LabelSelector: in.selector(), TopologyKey: corev1.LabelHostname},
				}},
			}},
			Volumes: []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
		},
	}
	if in.Minor >= sinceSeccompField {
		pod.Spec.SecurityContext.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	} else {
		pod.Annotations = map[string]string{"seccomp.security.alpha.kubernetes.io/pod": "runtime/default"}
	}

	container := in.container()
	for _, secret := range in.secrets() {
		// With the keys listed, the kubelet reports which one is missing.
		var files []corev1.KeyToPath
		for _, c := range in.credentials {
			if c.Secret == secret {
				files = append(files, corev1.KeyToPath{Key: c.Key, Path: c.Key})
			}
		}
		volume := "secret-" + secret
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{
			Secret: &corev1.SecretVolumeSource{SecretName: secret, Items: files, DefaultMode: new(int32(0o440))},
		}})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: path.Join(secretsDir, secret), ReadOnly: true})
	}
	pod.Spec.Containers = []corev1.Container{container}
	return pod
}

func (in *Installation) container() corev1.Container {
	c := corev1.Container{
		Name: "edgesync", Image: in.Image, Args: []string{"run"}, Env: in.environment(),
		Ports:          []corev1.ContainerPort{{Name: metricsPort, ContainerPort: in.MetricsPort}},
		ReadinessProbe: probe("/readyz", 3),
		LivenessProbe:  probe("/healthz", 6),
		// Memory grows with the cluster, so no limit suits all.
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi"),
		}},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		VolumeMounts:             []corev1.VolumeMount{{Name: "data", MountPath: dataDir}, {Name: "tmp", MountPath: "/tmp"}},
	}
	if in.Minor >= sinceStartupProbe {
		c.StartupProbe = probe("/healthz", startSeconds/probeSeconds)
	} else {
		c.LivenessProbe.InitialDelaySeconds = startSeconds
	}
	if b := in.defaultBackend; b != nil {
		c.Ports = append(c.Ports, corev1.ContainerPort{Name: backendPort, ContainerPort: b.Target})
	}
	if in.Webhook != nil {
		c.Ports = append(c.Ports, corev1.ContainerPort{Name: webhookPort, ContainerPort: in.Webhook.Port})
	}
	return c
}

func (in *Installation) environment() []corev1.EnvVar {
	env := []corev1.EnvVar{
		{Name: "EDGESYNC_DATA_DIR", Value: dataDir},
		{Name: "EDGESYNC_POD_NAME", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}},
	}
	for _, s := range in.Settings {
		// The kubelet would replace $(NAME).
		env = append(env, corev1.EnvVar{Name: s.Variable, Value: strings.ReplaceAll(s.Value, "$", "$$")})
	}
	for _, c := range in.credentials {
		env = append(env, corev1.EnvVar{Name: c.Variable, Value: path.Join(secretsDir, c.Secret, c.Key)})
	}
	return env
}

func probe(route string, failures int32) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: route, Port: intstr.FromString(metricsPort)}},
		PeriodSeconds: probeSeconds, TimeoutSeconds: 5, FailureThreshold: failures,
	}
}

func (in *Installation) disruptionBudget() runtime.Object {
	budget := &policyv1.PodDisruptionBudget{
		TypeMeta: kind("policy/v1", "PodDisruptionBudget"), ObjectMeta: in.meta(in.Name),
		Spec: policyv1.PodDisruptionBudgetSpec{Selector: in.selector(), MaxUnavailable: new(intstr.FromInt32(1))},
	}
	if in.Minor < sincePolicyV1 {
		budget.APIVersion = "policy/v1beta1"
	}
	if in.Minor >= sinceEvictionPolicy {
		// Replicas that are not ready would otherwise block the draining of nodes.
		budget.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
	}
	return budget
}
