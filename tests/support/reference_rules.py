"""A scalar oracle for the rules: one synapse at a time, in Python floats. It shares no code with `agl_core`.

A unit is a tuple of indices, and a layer's values are a dictionary by unit. y is an input, and z a unit.
"""

import math
from collections import Counter, defaultdict
from itertools import product

import torch
from torch import nn


def to_pair(value):
    return value if isinstance(value, tuple) else (value, value)


def list_indices(shape):
    return list(product(*map(range, shape)))


def iterate_window(module, row, column):
    """Yield each (kernel row, kernel column, input row, input column) of one output position."""
    size, stride = to_pair(module.kernel_size), to_pair(module.stride)
    dilation = to_pair(getattr(module, "dilation", 1))
    padding = (size[0] // 2, size[1] // 2) if module.padding == "same" else to_pair(module.padding)
    for i, j in list_indices(size):
        yield (
            i,
            j,
            row * stride[0] - padding[0] + i * dilation[0],
            column * stride[1] - padding[1] + j * dilation[1],
        )


def list_synapses(module, x, output_shape):
    """Return every (input y, unit z, weight index) of a module with weights."""
    if isinstance(module, nn.Linear):
        return [(y, z, (z[0], y[0])) for z in list_indices(output_shape) for y in x]
    group_inputs, group_outputs = module.in_channels // module.groups, module.out_channels // module.groups
    return [
        (y, z, (z[0], c, i, j))
        for z in list_indices(output_shape)
        for c in range(group_inputs)
        for i, j, row, column in iterate_window(module, *z[1:])
        if (y := (z[0] // group_outputs * group_inputs + c, row, column)) in x
    ]


def list_connections(module, inputs, output_shape, dropout_mask):
    """Return every (input y, output z, factor) of a module without weights."""
    if isinstance(module, nn.Flatten):
        return [(y, (n,), 1.0) for n, y in enumerate(sorted(inputs))]
    if isinstance(module, nn.Dropout):
        return [(y, y, 1.0 if dropout_mask is None else float(dropout_mask[y])) for y in inputs]
    connections = []
    for z in list_indices(output_shape):
        padded_window = [(z[0], row, column) for *_, row, column in iterate_window(module, *z[1:])]
        window = [y for y in padded_window if y in inputs]
        if isinstance(module, nn.MaxPool2d):
            connections.append((max(window, key=inputs.get), z, 1.0))
        else:
            divisor = len(padded_window if module.count_include_pad else window)
            connections += [(y, z, 1 / divisor) for y in window]
    return connections


def clip(value, bound):
    return max(-bound, min(bound, value))


def to_tensor(values, shape):
    return torch.tensor([values[unit] for unit in list_indices(shape)], dtype=torch.float64).view(shape)


def run_reference_trial(
    sequential,
    image,
    rule,
    span,
    attention_rate,
    weight_rate,
    select,
    label,
    cap=0.5,
    dropout_mask=None,
    feedback_weights=None,
):
    """Return a trial's gains, responses, probabilities and changes. `feedback_weights` has one per layer."""
    modules = list(sequential)
    shapes = [sequential[: m + 1](image[None]).shape[1:] for m in range(len(modules))]
    layers = [m for m, module in enumerate(modules) if isinstance(module, nn.Linear | nn.Conv2d)]
    weight = {
        m: {w: modules[m].weight[w].item() for w in list_indices(modules[m].weight.shape)} for m in layers
    }
    bias = {m: [0.0] * shapes[m][0] if modules[m].bias is None else modules[m].bias.tolist() for m in layers}
    relu_layers = {m for m in layers[:-1] if isinstance(modules[m + 1], nn.ReLU)}
    state = {m: dict.fromkeys(list_indices(shapes[m]), 0.0) for m in layers}
    history = defaultdict(list)

    def compute_h(m, z, u):
        quotient = state[m][z] / u if u else 0
        by_rule = {"wg": 0, "heb": quotient, "clipped": clip(quotient, attention_rate), "approx": state[m][z]}
        return by_rule[rule]

    for t in range(span + 1):
        values = {unit: image[unit].item() for unit in list_indices(image.shape)}
        x, u, connections = {}, {}, {}
        for m, module in enumerate(modules):
            if m in layers:
                x[m], connections[m] = values, list_synapses(module, values, shapes[m])
                u[m] = {z: bias[m][z[0]] for z in state[m]}
                for y, z, w in connections[m]:
                    u[m][z] += weight[m][w] * x[m][y]
                gain = {z: clip(b * u[m][z], cap) if rule == "approx" else b for z, b in state[m].items()}
                values = {z: max((1 + gain[z]) * u[m][z], 0 if m in relu_layers else -math.inf) for z in gain}
                history["gain", m].append(to_tensor(gain, shapes[m]))
                history["response", m].append(to_tensor(values, shapes[m]))
            elif not isinstance(module, nn.ReLU):
                connections[m], inputs, values = (
                    list_connections(module, values, shapes[m], dropout_mask),
                    values,
                    defaultdict(float),
                )
                for y, z, factor in connections[m]:
                    values[z] += factor * inputs[y]
        sigma = {z: math.exp(a) / sum(map(math.exp, values.values())) for z, a in values.items()}
        history["probabilities"].append(to_tensor(sigma, shapes[-1]))
        if t == span:
            break

        # `response_sum` is Σ a_z·fb_z, which under separate weights each unit multiplies by its own h.
        signal, response_sum, fb = {z: (z == (select,)) - p for z, p in sigma.items()}, defaultdict(float), {}
        for m in sorted(connections, reverse=True):
            output_signal, output_response_sum, signal, response_sum = (
                signal,
                response_sum,
                defaultdict(float),
                defaultdict(float),
            )
            if m in layers:
                total = {
                    z: output_signal[z] + compute_h(m, z, u[m][z]) * output_response_sum[z] for z in u[m]
                }
                fb[m] = {z: total[z] if m not in relu_layers or u[m][z] > 0 else 0 for z in u[m]}
                for y, z, w in connections[m]:
                    if feedback_weights and m != layers[0]:
                        signal[y] += feedback_weights[layers.index(m)][w].item() * fb[m][z]
                        response_sum[y] += history["response", m][-1][z].item() * fb[m][z]
                    else:
                        signal[y] += (weight[m][w] + compute_h(m, z, u[m][z]) * x[m][y]) * fb[m][z]
            else:
                for y, z, factor in connections[m]:
                    signal[y] += factor * output_signal[z]
                    response_sum[y] += factor * output_response_sum[z]
        alpha, last_x, last_u = attention_rate / span, x, u
        for m in layers:
            for z, drive in u[m].items():
                if rule == "approx":
                    state[m][z] = clip(
                        state[m][z] + alpha * fb[m][z], cap / abs(drive) if drive else math.inf
                    )
                else:
                    state[m][z] = clip(state[m][z] + alpha * drive * fb[m][z], cap)

    step = weight_rate / attention_rate * ((select == label) - history["probabilities"][0][select].item())
    changes = []
    for m in layers:
        dw, db, position_count = Counter(), Counter(), math.prod(shapes[m][1:])
        if rule == "wg":
            for z, beta in state[m].items():
                db[z[:1]] += step * beta / position_count * bias[m][z[0]]
                dw.update(
                    {
                        w: step * beta / position_count * value
                        for w, value in weight[m].items()
                        if w[0] == z[0]
                    }
                )
        else:
            for y, z, w in connections[m]:
                dw[w] += step * compute_h(m, z, last_u[m][z]) * last_x[m][y]
            for z, drive in last_u[m].items():
                db[z[:1]] += step * compute_h(m, z, drive)
        changes.append(to_tensor(dw, modules[m].weight.shape))
        if modules[m].bias is not None:
            changes.append(to_tensor(db, shapes[m][:1]))
    return {
        "gain": [torch.stack(history["gain", m]) for m in layers],
        "response": [torch.stack(history["response", m]) for m in layers],
        "probabilities": torch.stack(history["probabilities"]),
        "changes": changes,
    }
