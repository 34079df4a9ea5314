"""The Gaussian process, held to scikit-learn and to autograd."""

import numpy as np
import pytest
import torch
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

from sweeps.search.process import Data, Hyperparameters, Inputs, Process, fit


def test_with_one_output_the_posterior_is_scikit_learns():
    random = np.random.default_rng(0)
    points, new, runs = random.random((30, 3)), random.random((7, 3)), random.integers(1, 6, 30).astype(float)
    means, lengths = random.normal(size=(30, 1)), np.array([0.3, 1.0, 2.0])
    fitted = Hyperparameters(lengths, np.zeros(3), 0.0, np.array([[0.8]]), np.array([[0.5]]))
    process = Process(Data(points, means, runs), Inputs.of(points, [0] * 3), fitted)

    kernel = ConstantKernel(0.64) * (ConstantKernel(1) + Matern(lengths, nu=1.5))
    peer = GaussianProcessRegressor(kernel, alpha=fitted.noise.item() / runs, optimizer=None).fit(points, means[:, 0])
    mean, covariance = peer.predict(new, return_cov=True)
    inputs = Inputs.of(new, [0] * 3)
    assert process.mean(inputs) == pytest.approx(mean)
    assert process.covariance(inputs) == pytest.approx(covariance)
    assert process.variance(inputs) == pytest.approx(covariance.diagonal())


def joint_covariance(vector, points, runs):
    """Of every output of every setting, as the model is defined. The last of the three keys has four categories."""
    lengths, effects, nugget = vector[:3].exp(), vector[3:6].exp(), vector[6].exp()
    roots = torch.zeros(2, 2, 2, dtype=torch.float64)
    roots[:, *torch.tril_indices(2, 2)] = vector[7:].reshape(2, 3)
    signal, noise = roots[0] @ roots[0].T, roots[1] @ roots[1].T + 0.004 * torch.eye(2)
    x = torch.tensor(points)
    same_category = (x[:, None, 2] * 4).floor() == (x[:, 2] * 4).floor()
    gaps = torch.cat([(x[:, None, :2] - x[:, :2]) ** 2, 1.0 * ~same_category[..., None]], dim=2)
    distance = (3 * (gaps / lengths**2).sum(dim=2) + 1e-300).sqrt()
    cosines = torch.stack([2 * x[:, :2] - 1, *(torch.cos(torch.pi * k * x[:, :2]) / k for k in (1, 2, 3, 4))])
    kernel = 1 + (1 + distance) * (-distance).exp() + torch.einsum("kid,d,kjd->ij", cosines, effects[:2], cosines)
    kernel = kernel + effects[2] * same_category + nugget * (gaps.sum(dim=2) == 0)
    return torch.kron(kernel, signal), torch.kron(torch.diag(torch.tensor(1 / runs)), noise)


def test_with_two_outputs_it_equals_the_full_model_under_autograd():
    random = np.random.default_rng(1)
    points, scores, vector = random.random((12, 3)), random.normal(size=(12, 2)), random.normal(0.4, 0.3, 13)
    data = Data(points, scores, random.integers(1, 5, 12).astype(float))
    inputs = Inputs.of(points, [0, 0, 4])
    process = Process(data, inputs, Hyperparameters.from_vector(vector, 3, 2))

    leaf, targets = torch.tensor(vector, requires_grad=True), torch.tensor(scores.ravel())
    signal, noise = joint_covariance(leaf, points, data.runs)
    torch.distributions.MultivariateNormal(0 * targets, signal + noise).log_prob(targets).backward()
    posterior = (signal @ torch.linalg.solve(signal + noise, targets)).reshape(12, 2)[:, -1]
    assert process.gradient() == pytest.approx(leaf.grad.numpy(), rel=1e-4, abs=1e-6)
    assert process.mean(inputs) == pytest.approx(posterior.detach().numpy(), rel=1e-5)


def test_the_noise_is_fitted_from_one_seed_a_setting():
    random = np.random.default_rng(2)
    points = random.random((150, 2))
    for noise in (0.2, 0.7):
        means = np.sin(5 * points[:, :1]) + random.normal(0, noise, (150, 1))
        fitted = fit(Data(points, means, np.ones(150)), [0, 0])
        assert fitted.noise.item() ** 0.5 == pytest.approx(noise, rel=0.2)
