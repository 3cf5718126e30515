# frozen_string_literal: true

module Outspan
  # Every error of Outspan's includes it, so that some can also be of Ruby's own classes.
  module Error; end

  # The source does not compile, has no such kernel, or uses what Outspan cannot run.
  class CompileError < StandardError; include Error; end

  # The call itself is wrong, and did nothing.
  class ArgumentError < ::ArgumentError; include Error; end

  # An object has no member of the method's name.
  class MemberError < NoMethodError; include Error; end

  # A launch left an array, failed an assertion or trapped.
  class KernelError < StandardError; include Error; end

  # Something does not fit a device, host memory or a disk.
  class CapacityError < StandardError; include Error; end

  # A worker is unreachable, refuses the token or is lost.
  class WorkerError < StandardError; include Error; end

  # An index on the host is outside its array.
  class IndexError < ::IndexError; include Error; end

  # A fault of Outspan's own.
  class InternalError < StandardError; include Error; end
end
