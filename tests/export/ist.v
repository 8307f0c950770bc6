// IST as the note of a set of test vectors gives it. The parameters are that note's tables:
// for each name its bits (B_) and its exponent (E_).
module ist;
  `include "parameters.vh"
  localparam POINT = 80;  // every number is held with this many bits after the point

  reg signed [B_edge_constraint-1:0] edge_constraint [0:EDGES-1];
  reg signed [B_edge_message-1:0] edge_message [0:EDGES-1];
  reg signed [B_edge_weight-1:0] edge_weight [0:EDGES-1];
  reg signed [B_cue-1:0] cue [0:N-1];
  reg signed [B_step-1:0] step [0:0];
  reg signed [B_penalty-1:0] penalty [0:0];
  reg signed [B_weight-1:0] weight [0:N-1];
  reg signed [B_residual-1:0] residuals [0:(ROUNDS+1)*M-1];
  reg signed [B_potential-1:0] potentials [0:(ROUNDS+1)*N-1];
  reg signed [B_estimate-1:0] estimates [0:(ROUNDS+1)*N-1];

  reg signed [127:0] target [0:M-1], residual [0:M-1], estimate [0:N-1], sum [0:N-1];
  reg signed [127:0] inbox, exact, size;
  integer t, i, j, k, compared = 0, wrong = 0;

  function signed [127:0] up(input signed [127:0] level, input integer exponent);
    up = level <<< (POINT + exponent);
  endfunction

  function signed [127:0] round(input signed [127:0] x, input integer bits, input integer exponent);
    reg signed [127:0] rest, most;
    begin
      round = x >>> (POINT + exponent);
      rest = 2 * (x - up(round, exponent));
      if (rest > up(1, exponent) || (rest == up(1, exponent) && round[0])) round = round + 1;
      most = (128'sd1 <<< (bits - 1)) - 1;
      round = round > most ? most : round < -most ? -most : round;
    end
  endfunction

  task compare(input signed [127:0] ours, input signed [127:0] given);
    begin
      compared = compared + 1;
      if (ours !== given) wrong = wrong + 1;
    end
  endtask

  initial begin
    $readmemh("edge_constraint.hex", edge_constraint);
    $readmemh("edge_message.hex", edge_message);
    $readmemh("edge_weight.hex", edge_weight);
    $readmemh("cue.hex", cue);
    $readmemh("step.hex", step);
    $readmemh("penalty.hex", penalty);
    $readmemh("weight.hex", weight);
    $readmemh("residual.hex", residuals);
    $readmemh("potential.hex", potentials);
    $readmemh("estimate.hex", estimates);

    for (j = 0; j < N; j = j + 1) begin sum[j] = 0; estimate[j] = 0; end
    for (k = 0; k < EDGES; k = k + 1)
      sum[edge_constraint[k]] = sum[edge_constraint[k]] + edge_weight[k] * cue[edge_message[k]];
    for (i = 0; i < M; i = i + 1)
      target[i] = round(up(sum[i], E_edge_weight + E_cue), B_target, E_target);

    for (t = 1; t <= ROUNDS; t = t + 1) begin
      for (i = 0; i < M; i = i + 1) sum[i] = 0;
      for (k = 0; k < EDGES; k = k + 1)
        sum[edge_constraint[k]] = sum[edge_constraint[k]] + edge_weight[k]
          * round(up(estimate[edge_message[k]], E_estimate), B_sent_estimate, E_sent_estimate);
      for (i = 0; i < M; i = i + 1) begin
        exact = up(sum[i], E_edge_weight + E_sent_estimate);
        inbox = round(exact, B_constraint_inbox, E_constraint_inbox);
        exact = up(inbox, E_constraint_inbox) - up(target[i], E_target);
        residual[i] = round(exact, B_residual, E_residual);
        compare(residual[i], residuals[t * M + i]);
      end

      for (j = 0; j < N; j = j + 1) sum[j] = 0;
      for (k = 0; k < EDGES; k = k + 1)
        sum[edge_message[k]] = sum[edge_message[k]] + edge_weight[k]
          * round(up(residual[edge_constraint[k]], E_residual), B_sent_residual, E_sent_residual);
      for (j = 0; j < N; j = j + 1) begin
        exact = up(sum[j], E_edge_weight + E_sent_residual);
        inbox = round(exact, B_message_inbox, E_message_inbox);
        exact = up(estimate[j], E_estimate) - up(step[0] * inbox, E_step + E_message_inbox);
        size = (exact < 0 ? -exact : exact)
          - up(step[0] * penalty[0] * weight[j], E_step + E_penalty + E_weight);
        estimate[j] = round(size < 0 ? 0 : exact < 0 ? -size : size, B_estimate, E_estimate);
        compare(round(exact, B_potential, E_potential), potentials[t * N + j]);
        compare(estimate[j], estimates[t * N + j]);
      end
    end
    $display("%0d compared, %0d wrong", compared, wrong);
  end
endmodule
